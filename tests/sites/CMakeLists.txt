yprof_add_test(sites wrappers.c namesakes.c)
