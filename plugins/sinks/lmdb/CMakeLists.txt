# Released stores have the file format of LMDB 0.9. Versions 0.9.90 and 1.0 cannot read it.
pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb>=0.9.22 lmdb<0.9.90)
yprof_add_plugin(lmdb file.c guard.c header.c lmdb.c pins.c snapshot.c view.c writer.c)
target_link_libraries(plugin_lmdb PRIVATE PkgConfig::LMDB Threads::Threads)
# Its signal handlers stay installed.
target_link_options(plugin_lmdb PRIVATE LINKER:-z,nodelete)
