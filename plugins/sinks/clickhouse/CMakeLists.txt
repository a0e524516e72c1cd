pkg_check_modules(CURL IMPORTED_TARGET libcurl>=7.62 zlib)
if(NOT CURL_FOUND)
  message(STATUS "libcurl was not found, so the clickhouse sink is left out")
  return()
endif()

yprof_add_plugin(clickhouse clickhouse.c frame_stats.c http.c send_queue.c heap_totals.c)
target_link_libraries(plugin_clickhouse PRIVATE PkgConfig::CURL)
# A name look-up that hangs is left behind on its thread, which must keep libcurl's code.
target_link_options(plugin_clickhouse PRIVATE LINKER:-z,nodelete)

foreach(file schema.sql distributed.sql)
  configure_file(${file} "${PROJECT_BINARY_DIR}/${YPROF_SCRIPT_DIR}/clickhouse/${file}" COPYONLY)
  install(FILES ${file} DESTINATION ${YPROF_SCRIPT_DIR}/clickhouse)
endforeach()
