yprof_add_plugin(json json.c)
