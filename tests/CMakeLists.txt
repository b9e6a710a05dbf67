find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# Every unit/test_NAME.c is one program; the other files there are shared among them.
file(GLOB support CONFIGURE_DEPENDS unit/*.c)
list(FILTER support EXCLUDE REGEX "/test_[a-z0-9_]+\\.c$")
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC host_layers ${CMOCKA_LIBRARY})
target_compile_definitions(test_support PUBLIC SHARED_DATA="${PROJECT_SOURCE_DIR}/../shared/data"
                                               FAKES_FOLDER="${PROJECT_BINARY_DIR}/fakes")
# It links the many programs in a third of the time.
find_program(GOLD ld.gold)
if(GOLD)
  target_link_options(test_support INTERFACE -fuse-ld=gold)
endif()

file(GLOB tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/unit")
endforeach()

# Every fakes/fake_NAME.c is the library fakes/libfake_NAME.so.
file(GLOB fakes CONFIGURE_DEPENDS fakes/fake_*.c)
foreach(source IN LISTS fakes)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE m)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/fakes")
endforeach()
# ipmi_sim loads this one, and has no sanitizer's runtime.
target_compile_options(fake_dcmi PRIVATE -fno-sanitize=all)
target_link_options(fake_dcmi PRIVATE -fno-sanitize=all)

# fuzz/Makefile builds these with clang. This tells the linter how to read them.
file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/*.c)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_targets})
target_link_libraries(fuzz_targets PRIVATE host_layers)
