yprof_add_plugin(text text.c page.c shorten.c distinct.c stack.c table.c chart.c histogram.c tree.c)
