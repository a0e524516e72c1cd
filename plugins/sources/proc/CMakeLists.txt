yprof_add_plugin(proc proc.c)
