pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)
yprof_add_plugin(lmdb chunk_index.c lmdb.c snapshot.c)
target_link_libraries(plugin_lmdb PRIVATE PkgConfig::LMDB Threads::Threads)
