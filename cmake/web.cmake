# Puts web/ and ECharts into the program, as the tables that src/report/page_assets.h declares.
# The assembler reads the files itself, which takes no time whatever their size.

set(echarts "$ENV{ECHARTS_PREFIX}")
if(NOT echarts)
  set(echarts "${PROJECT_SOURCE_DIR}/build/deps/echarts")
endif()
set(ECHARTS_PREFIX "${echarts}" CACHE PATH "Where the npm package of Apache ECharts is unpacked")
if(NOT EXISTS "${ECHARTS_PREFIX}/dist/echarts.min.js")
  message(FATAL_ERROR "There is no ${ECHARTS_PREFIX}/dist/echarts.min.js: run scripts/fetch-echarts")
endif()

# Appends to `code` the table `table`, of the contents of the files that follow.
function(embed_texts table)
  set(names "")
  foreach(path IN LISTS ARGN)
    list(LENGTH names count)
    set(name "${table}_${count}")
    list(APPEND names ${name})
    string(APPEND code "extern const char ${name}[];\n"
           "__asm__(\".pushsection .rodata\\n.globl ${name}\\n${name}:\\n"
           ".incbin \\\"${path}\\\"\\n.byte 0\\n.popsection\");\n")
  endforeach()
  list(JOIN names ", " names)
  set(code "${code}const char *const ${table}[] = {${names}, 0};\n" PARENT_SCOPE)
endfunction()

# The views use the frame as they load, so it comes first.
file(GLOB frame_scripts CONFIGURE_DEPENDS web/frame/*.js)
file(GLOB view_scripts CONFIGURE_DEPENDS web/*.js)
file(GLOB frame_styles CONFIGURE_DEPENDS web/frame/*.css)
file(GLOB view_styles CONFIGURE_DEPENDS web/*.css)
set(scripts "${ECHARTS_PREFIX}/dist/echarts.min.js" ${frame_scripts} ${view_scripts})
set(styles ${frame_styles} ${view_styles})

set(code "#include \"report/page_assets.h\"\n")
embed_texts(page_scripts ${scripts})
embed_texts(page_styles ${styles})
set(assets "${PROJECT_BINARY_DIR}/web/page_assets.c")
file(WRITE "${assets}.new" "${code}")
configure_file("${assets}.new" "${assets}" COPYONLY)
set_source_files_properties("${assets}" PROPERTIES OBJECT_DEPENDS "${scripts};${styles}"
                                                   COMPILE_OPTIONS -fno-lto)
target_sources(host_layers PRIVATE "${assets}")
