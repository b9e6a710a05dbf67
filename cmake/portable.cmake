# A toolchain file: builds with what scripts/fetch-toolchain fetched, and nothing of this machine's.

get_filename_component(RACKDYNO_TOOLCHAIN "${CMAKE_CURRENT_LIST_DIR}/../build/deps/toolchain" REALPATH)
set(CMAKE_C_COMPILER "${RACKDYNO_TOOLCHAIN}/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc")
set(CMAKE_MAKE_PROGRAM "${RACKDYNO_TOOLCHAIN}/bin/make" CACHE FILEPATH "The toolchain's make")
set(CMAKE_PREFIX_PATH "${RACKDYNO_TOOLCHAIN}")
set(CMAKE_C_STANDARD_INCLUDE_DIRECTORIES "${RACKDYNO_TOOLCHAIN}/include")
set(CMAKE_C_FLAGS_INIT "-DRACKDYNO_CARRIES_CURL")
# RPATH, unlike RUNPATH, also serves the libraries' own needs, and wins over the LD_LIBRARY_PATH of
# whichever modules a user has loaded.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--disable-new-dtags,-rpath-link,${RACKDYNO_TOOLCHAIN}/lib")
