# What `cmake --install` puts under the prefix. docs/install.md lists it.

set(data share/rackdyno)
set(manual share/doc/rackdyno)

set_target_properties(rackdyno PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/rackdyno")
# They find each other in one folder. The rackdyno-knob that sudo runs is install-knob's copy.
install(TARGETS rackdyno rackdyno-node rackdyno-knob DESTINATION bin)
install(DIRECTORY examples DESTINATION ${data})
install(PROGRAMS packaging/rackdyno-epilog packaging/relocate DESTINATION ${data})
install(FILES packaging/rackdyno.sudoers DESTINATION ${data})
install(FILES packaging/modulefile DESTINATION share/modulefiles/rackdyno RENAME ${PROJECT_VERSION})
install(FILES README.md LICENSE DESTINATION ${manual})
install(DIRECTORY docs DESTINATION ${manual})

# The rest depends on the prefix, which may be chosen as late as the install, or on the built program.
install(CODE "
  set(source \"${PROJECT_SOURCE_DIR}\")
  set(programs \"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\")
  set(data ${data})
  set(manual ${manual})
  set(toolchain \"${RACKDYNO_TOOLCHAIN}\")
  set(duckdb \"${DUCKDB_PREFIX}\")
  set(echarts \"${ECHARTS_PREFIX}\")")
install(SCRIPT cmake/install_generated.cmake)
install(SCRIPT cmake/install_libraries.cmake)
