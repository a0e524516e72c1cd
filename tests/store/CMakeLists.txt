yprof_add_program(ticker ticker.c)
yprof_add_program(evictions evictions.c)
yprof_add_test(store full_test.c store_test.c)

pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)
yprof_add_test(lmdb lmdb_test.c mishaps_test.c)
target_link_libraries(test_lmdb PRIVATE PkgConfig::LMDB)
target_compile_definitions(test_lmdb PRIVATE
  SANITIZED=$<OR:$<BOOL:${YPROF_SANITIZE}>,$<BOOL:${YPROF_SANITIZE_THREADS}>>)
