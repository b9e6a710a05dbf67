cmake_minimum_required(VERSION 3.16)
project(rackdyno VERSION 0.1.0 LANGUAGES C)

option(RACKDYNO_TESTS "Build the unit tests and the fakes" OFF)
option(RACKDYNO_SANITIZE "Build with ASan and UBSan" OFF)
option(RACKDYNO_WERROR "Treat warnings as errors" OFF)
set(DUCKDB_PREFIX "${PROJECT_SOURCE_DIR}/build/deps/duckdb" CACHE PATH "Where DuckDB 1.4 is")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_options(-std=gnu17 -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wformat=2 -Wvla -Wno-format-zero-length)
add_compile_definitions(_GNU_SOURCE RACKDYNO_VERSION="${PROJECT_VERSION}")
include_directories(src)
if(RACKDYNO_WERROR)
  add_compile_options(-Werror)
endif()
if(RACKDYNO_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
# Linked in, so that compute nodes need nothing but the C library.
find_library(JANSSON_ARCHIVE libjansson.a REQUIRED)
find_library(PCRE2_ARCHIVE libpcre2-8.a REQUIRED)
find_library(TAR_ARCHIVE libarchive.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
# Writing archives needs the shared one: the static writer pulls in the libraries of every format.
find_library(TAR_LIBRARY archive REQUIRED)
find_library(SQLITE_LIBRARY sqlite3 REQUIRED)
find_library(HTTPD_LIBRARY microhttpd REQUIRED)
find_library(NETSNMP_LIBRARY netsnmp REQUIRED)
# libcurl is loaded when it is wanted, so only its header is needed here.
find_path(CURL_HEADERS curl/curl.h REQUIRED)
find_library(DUCKDB_LIBRARY duckdb HINTS "${DUCKDB_PREFIX}" PATH_SUFFIXES lib lib64 REQUIRED)
find_path(DUCKDB_HEADERS duckdb.h HINTS "${DUCKDB_PREFIX}" PATH_SUFFIXES include REQUIRED)

function(add_layers library)
  list(TRANSFORM ARGN REPLACE "(.+)" "src/\\1/*.c")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/main_[a-z]+\\.c$")
  add_library(${library} STATIC ${sources})
endfunction()

add_layers(node_layers base output analysis parser device meter knob probe job archive governor)
target_link_libraries(node_layers PUBLIC ${JANSSON_ARCHIVE} ${PCRE2_ARCHIVE} ${TAR_ARCHIVE}
                                         ${ZSTD_ARCHIVE} Threads::Threads ${CMAKE_DL_LIBS} m)

target_include_directories(node_layers SYSTEM PUBLIC ${CURL_HEADERS})

include(cmake/kernels.cmake)
embed_kernel(gpu_triad_images "${PROJECT_SOURCE_DIR}/src/probe/gpu_triad_kernel.cu"
             "the gpu-triad probe")
target_sources(node_layers PRIVATE "${PROJECT_BINARY_DIR}/kernels/gpu_triad_images.c")

add_layers(host_layers plan scheduler store table diagnosis site serving campaign sweep report demo)
target_include_directories(host_layers SYSTEM PUBLIC ${DUCKDB_HEADERS})
target_link_libraries(host_layers PUBLIC ${TAR_LIBRARY} node_layers ${DUCKDB_LIBRARY} ${SQLITE_LIBRARY}
                                         ${NETSNMP_LIBRARY} ${HTTPD_LIBRARY})
include(cmake/web.cmake OPTIONAL)
# The shared libarchive comes before the code that calls it, and must not be dropped for that.
target_link_options(host_layers INTERFACE "LINKER:--no-as-needed")

# Each program takes from these archives only what its list of commands needs.
add_layers(commands cli)
target_include_directories(commands SYSTEM PRIVATE ${DUCKDB_HEADERS})

# It runs as root, so it holds only the code that it calls.
add_executable(rackdyno-knob src/cli/main_knob.c)
target_link_libraries(rackdyno-knob PRIVATE node_layers)
target_link_options(rackdyno-knob PRIVATE "LINKER:-z,relro,-z,now")
add_executable(rackdyno-node src/cli/main_node.c)
target_link_libraries(rackdyno-node PRIVATE commands node_layers)
add_dependencies(rackdyno-node rackdyno-knob)
add_executable(rackdyno src/cli/main_rackdyno.c)
target_link_libraries(rackdyno PRIVATE commands host_layers)
add_dependencies(rackdyno rackdyno-node)
if(RACKDYNO_TOOLCHAIN)
  set_target_properties(rackdyno PROPERTIES BUILD_RPATH "${RACKDYNO_TOOLCHAIN}/lib")
  # For the carried libcurl. A RUNPATH, so that the vendors' libraries get none of ours.
  set_target_properties(rackdyno-node PROPERTIES BUILD_RPATH "${RACKDYNO_TOOLCHAIN}/lib"
                                                 INSTALL_RPATH "$ORIGIN/../lib/rackdyno")
  target_link_options(rackdyno-node PRIVATE "LINKER:--enable-new-dtags")
endif()

include(cmake/install.cmake)

if(RACKDYNO_TESTS)
  add_subdirectory(tests)
  # Unit tests start the guardian from their own folder.
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
  file(CREATE_LINK ../bin/rackdyno-knob "${PROJECT_BINARY_DIR}/unit/rackdyno-knob" SYMBOLIC)
endif()
