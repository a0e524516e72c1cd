yprof_add_plugin(markdown markdown.c inert.c)
