yprof_add_test(trace codec_test.c heap_test.c support_test.c table_test.c)
