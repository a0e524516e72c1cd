yprof_add_test(compat compat_test.c)
