yprof_add_test(trace codec_test.c heap_test.c journal_test.c pipeline_test.c reach_test.c
  reading_test.c space_test.c support_test.c table_test.c)
