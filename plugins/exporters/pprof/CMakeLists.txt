find_package(ZLIB REQUIRED)
yprof_add_plugin(pprof pprof.c wire.c)
target_link_libraries(plugin_pprof PRIVATE ZLIB::ZLIB)
