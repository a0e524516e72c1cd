find_path(DYGRAPHS_DIR dygraph.min.js PATH_SUFFIXES share/javascript/dygraphs)
find_file(DYGRAPHS_LICENCE NAMES copyright LICENSE.txt HINTS "${DYGRAPHS_DIR}/.."
  PATH_SUFFIXES share/doc/libjs-dygraphs)
if(NOT DYGRAPHS_DIR OR NOT DYGRAPHS_LICENCE)
  message(STATUS "dygraphs was not found (libjs-dygraphs), so the html sink is left out")
  return()
endif()

# Each script comes after those that it imports.
set(scripts dom.js format.js names.js data.js cells.js breakdown.js table.js series.js plot.js tree.js
  search.js boxes.js flame.js history.js selection.js chart.js linked.js report.js main.js)
set(styles base.css table.css chart.css flame.css)
foreach(files scripts styles)
  list(TRANSFORM ${files} PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/page/")
endforeach()

set(page "${CMAKE_CURRENT_BINARY_DIR}/page.html")
add_custom_command(OUTPUT "${page}"
  COMMAND "${CMAKE_COMMAND}" "-DSCRIPTS=${scripts}" "-DSTYLES=${styles}" "-DOUTPUT=${page}"
    "-DLIBRARY=${DYGRAPHS_DIR}/dygraph.min.js" "-DLICENCE=${DYGRAPHS_LICENCE}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake"
  DEPENDS bundle.cmake page/page.html ${scripts} ${styles} "${DYGRAPHS_DIR}/dygraph.min.js"
  VERBATIM)

yprof_add_plugin(html html.c cells.c data.c distinct.c names.c series.c)
set_source_files_properties(html.c PROPERTIES
  OBJECT_DEPENDS "${page}" COMPILE_DEFINITIONS "PAGE_FILE=\"${page}\"")
