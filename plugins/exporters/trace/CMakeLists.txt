yprof_add_plugin(trace trace.c events.c)
