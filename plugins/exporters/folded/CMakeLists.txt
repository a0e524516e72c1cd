yprof_add_plugin(folded folded.c)
