yprof_add_test(query query_test.c scripted_recorder.c address_set_test.c huge_heap_test.c)
target_compile_definitions(test_query PRIVATE
  SANITIZED=$<OR:$<BOOL:${YPROF_SANITIZE}>,$<BOOL:${YPROF_SANITIZE_THREADS}>>)
