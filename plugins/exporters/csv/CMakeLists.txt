yprof_add_plugin(csv csv.c)
