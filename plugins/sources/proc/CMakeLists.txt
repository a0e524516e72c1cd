yprof_add_plugin(proc proc.c readings.c titles.c tree_total.c)
target_link_libraries(plugin_proc PRIVATE Threads::Threads)
