yprof_add_test(query query_test.c scripted_recorder.c address_set_test.c)
