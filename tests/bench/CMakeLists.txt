yprof_add_program(measure measure.c)
yprof_add_program(churn churn.c)
