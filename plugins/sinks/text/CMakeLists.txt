yprof_add_plugin(text text.c page.c shorten.c table.c chart.c histogram.c tree.c)
