# Compiles a CUDA kernel into a C file that holds a table of `struct cuda_image`.
#
# This happens while configuring, so that an nvcc which is absent, or which rejects the host's
# compiler, leaves the table empty and the rest of the build whole.

find_program(RACKDYNO_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin
             DOC "The CUDA compiler, or OFF to leave the GPU kernels out")

# Appends the file to `arrays` and `entries`. It gets a final NUL, which PTX needs.
macro(embed_image name capability path)
  file(READ "${path}" bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static _Alignas(64) const unsigned char ${name}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", ${capability}, ${name}},\n")
endmacro()

# A driver refuses PTX that is labelled with a newer release than its own or a newer GPU than the
# one at hand, whatever the instructions are. So lower the label, if ptxas agrees that they fit it.
function(widen_ptx ptxas path)
  file(READ "${path}" text)
  string(REGEX MATCH "\\.target (sm_[0-9]+)" unused "${text}")
  set(native "${CMAKE_MATCH_1}")
  string(REGEX REPLACE "\\.version [0-9.]+" ".version 6.0" text "${text}")
  string(REGEX REPLACE "\\.target sm_[0-9]+" ".target sm_50" text "${text}")
  file(WRITE "${path}.wide.ptx" "${text}")
  execute_process(COMMAND "${ptxas}" -arch=${native} -o "${path}.cubin" "${path}.wide.ptx"
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(NOT failed)
    file(RENAME "${path}.wide.ptx" "${path}")
  endif()
endfunction()

# Sets `arrays` and `entries` to the PTX and a cubin for each GPU that nvcc knows, or sets `problem`.
function(compile_images source stem)
  execute_process(COMMAND "${RACKDYNO_NVCC}" -ptx -o "${stem}.ptx" "${source}"
                  RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    file(WRITE "${stem}.log" "${log}${failed}\n")
    set(problem "${RACKDYNO_NVCC} failed (see ${stem}.log)" PARENT_SCOPE)
    return()
  endif()
  get_filename_component(tools "${RACKDYNO_NVCC}" REALPATH)
  get_filename_component(tools "${tools}" DIRECTORY)
  widen_ptx("${tools}/ptxas" "${stem}.ptx")
  embed_image(ptx 0 "${stem}.ptx")

  execute_process(COMMAND "${RACKDYNO_NVCC}" --list-gpu-code OUTPUT_VARIABLE listing ERROR_QUIET)
  string(REGEX MATCHALL "sm_[0-9]+" gpus "${listing}")
  list(REMOVE_DUPLICATES gpus)
  foreach(gpu IN LISTS gpus)
    execute_process(COMMAND "${tools}/ptxas" -arch=${gpu} -o "${stem}.${gpu}.cubin" "${stem}.ptx"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(NOT failed)
      string(SUBSTRING ${gpu} 3 -1 capability)
      embed_image(${gpu} ${capability} "${stem}.${gpu}.cubin")
    endif()
  endforeach()
  set(arrays "${arrays}" PARENT_SCOPE)
  set(entries "${entries}" PARENT_SCOPE)
endfunction()

# Writes kernels/TABLE.c in the build folder. `feature` is what is lost without it; scripts/build
# shows the line that says so.
function(embed_kernel table source feature)
  set(stem "${PROJECT_BINARY_DIR}/kernels/${table}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${source}")
  file(SHA256 "${source}" source_hash)
  file(SHA256 "${PROJECT_SOURCE_DIR}/cmake/kernels.cmake" recipe_hash)
  file(TIMESTAMP "${RACKDYNO_NVCC}" nvcc_time)
  set(inputs "${source_hash} ${recipe_hash} ${RACKDYNO_NVCC} ${nvcc_time}")
  if(EXISTS "${stem}.c" AND inputs STREQUAL "${${table}_INPUTS}")
    return()
  endif()

  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/kernels")
  if(RACKDYNO_NVCC)
    compile_images("${source}" "${stem}")
  else()
    set(problem "there is no nvcc (put it on PATH, or set CUDA_HOME)")
  endif()
  if(problem)
    message(STATUS "Left out: ${feature}, because ${problem}")
    set(inputs "")
  endif()
  file(WRITE "${stem}.new" "#include \"device/cuda.h\"\n${arrays}"
                           "const struct cuda_image ${table}[] = {\n${entries}    {0},\n};\n")
  configure_file("${stem}.new" "${stem}.c" COPYONLY)
  set(${table}_INPUTS "${inputs}" CACHE INTERNAL "What ${table}.c was made from")
endfunction()
