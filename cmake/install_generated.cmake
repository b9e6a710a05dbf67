# Runs during the install: the files that name the prefix, the man pages and the completion.

get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
set(top "$ENV{DESTDIR}${prefix}")

# The files are made in a folder of their own, so that the install records them and sets their modes.
string(RANDOM LENGTH 12 tag)
set(made "${top}/${data}/.made-${tag}")
file(MAKE_DIRECTORY "${made}")

# The originals are written for /usr/local, and for a checkout.
function(install_with_paths name folder type)
  file(READ "${source}/packaging/${name}" text)
  string(REPLACE "/usr/local/bin/" "${prefix}/bin/" text "${text}")
  string(REPLACE "PATH=/usr/local/bin:" "PATH=${prefix}/bin:/usr/local/bin:" text "${text}")
  string(REPLACE "../build/bin/" "../../bin/" text "${text}")
  string(REPLACE " build/bin/" " the installed " text "${text}")
  file(WRITE "${made}/${name}" "${text}")
  file(INSTALL "${made}/${name}" DESTINATION "${prefix}/${folder}" TYPE ${type})
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

function(generate output program)
  execute_process(COMMAND "${programs}/${program}" ${ARGN} OUTPUT_FILE "${made}/${output}"
                  RESULT_VARIABLE failed)
  if(failed)
    file(REMOVE_RECURSE "${made}")
    message(FATAL_ERROR "${programs}/${program} ${ARGV2} failed: run scripts/build, then install again")
  endif()
endfunction()

file(GLOB units RELATIVE "${source}/packaging" "${source}/packaging/*.service"
     "${source}/packaging/*.timer")
foreach(unit IN LISTS units)
  install_with_paths(${unit} lib/systemd/system FILE)
endforeach()
install_with_paths(rackdyno.scrontab ${data} FILE)
install_with_paths(rackdyno-health ${data} PROGRAM)
install_with_paths(install-knob ${data} PROGRAM)

foreach(program rackdyno rackdyno-node)
  generate(log ${program} manual --output "${made}/man1")
  generate(${program} ${program} completion bash)
  file(INSTALL "${made}/${program}" DESTINATION "${prefix}/share/bash-completion/completions")
endforeach()
file(INSTALL "${made}/man1" DESTINATION "${prefix}/share/man" FILE_PERMISSIONS OWNER_READ OWNER_WRITE
     GROUP_READ WORLD_READ)

# The manual's links lead to these two, as they do in a checkout.
file(CREATE_LINK ../../rackdyno/examples "${made}/examples" SYMBOLIC)
file(CREATE_LINK ../../rackdyno "${made}/packaging" SYMBOLIC)
file(INSTALL "${made}/examples" "${made}/packaging" DESTINATION "${prefix}/${manual}")
foreach(unit IN LISTS units)
  file(REMOVE "${made}/${unit}")
  file(CREATE_LINK ../../lib/systemd/system/${unit} "${made}/${unit}" SYMBOLIC)
  file(INSTALL "${made}/${unit}" DESTINATION "${prefix}/${data}")
endforeach()
file(REMOVE_RECURSE "${made}")
