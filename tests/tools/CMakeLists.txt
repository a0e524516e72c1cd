yprof_add_test(tools packages_test.c)
