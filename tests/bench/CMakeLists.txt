yprof_add_program(measure measure.c)
yprof_add_program(churn churn.c)
yprof_add_program(variety variety.c)
target_link_libraries(variety PRIVATE yprof::sdk)
