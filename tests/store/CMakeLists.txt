yprof_add_program(ticker ticker.c)
yprof_add_test(store store_test.c)
