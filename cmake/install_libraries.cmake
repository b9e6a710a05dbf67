# Runs during the install: copies each library that is not the system's, and the licences of all that
# is carried or linked in.

set(licenses "${prefix}/${manual}/licenses")

set(needing "${programs}/rackdyno")
set(libraries "")
if(toolchain)
  # It is loaded when wanted. The system's own would be given our OpenSSL, which it was not built for.
  set(libraries "${toolchain}/lib/libcurl.so.4")
  list(APPEND needing ${libraries})
endif()
execute_process(COMMAND ldd ${needing} OUTPUT_VARIABLE listing RESULT_VARIABLE failed)
if(failed OR listing MATCHES "not found")
  message(FATAL_ERROR "ldd cannot find the libraries of ${programs}/rackdyno:\n${listing}")
endif()
string(REGEX MATCHALL "=> /[^\n]* \\(0x" found "${listing}")
list(TRANSFORM found REPLACE "^=> (.*) \\(0x$" "\\1")
list(FILTER found EXCLUDE REGEX "^/(usr/)?lib(64)?/")
list(APPEND libraries ${found})

set(names "")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  get_filename_component(library "${library}" REALPATH)
  list(FIND names ${name} place)
  if(place EQUAL -1)
    list(APPEND names ${name})
    file(INSTALL "${library}" DESTINATION "${prefix}/lib/rackdyno" TYPE PROGRAM RENAME ${name})
  endif()
endforeach()

file(INSTALL "${echarts}/LICENSE" "${echarts}/NOTICE" "${echarts}/licenses"
     DESTINATION "${licenses}/echarts")
file(INSTALL "${duckdb}/LICENSE" "${duckdb}/NOTICES" DESTINATION "${licenses}/duckdb" OPTIONAL)

if(toolchain)
  file(INSTALL "${toolchain}/licenses/common" "${toolchain}/licenses/duckdb"
       DESTINATION "${licenses}")
  list(REMOVE_ITEM names libduckdb.so)
  foreach(name libjansson.a libpcre2-8.a libarchive.a libzstd.a ${names})
    string(REPLACE "+" "\\+" pattern "${name}")
    file(STRINGS "${toolchain}/licenses/owners" owner REGEX "^${pattern} " LIMIT_COUNT 1)
    if(NOT owner)
      message(FATAL_ERROR "${name} is of no package that scripts/fetch-toolchain names, so its "
                          "version and licence are not known")
    endif()
    string(REGEX REPLACE ".* " "" owner "${owner}")
    file(INSTALL "${toolchain}/licenses/${owner}" DESTINATION "${licenses}")
  endforeach()
else()
  foreach(name jansson pcre2 archive zstd)
    get_filename_component(terms "/usr/share/doc/lib${name}-dev/copyright" REALPATH)
    file(INSTALL "${terms}" DESTINATION "${licenses}/lib${name}" OPTIONAL)
  endforeach()
endif()
