yprof_add_test(exporters exporters.c ../reports/scripted.c)
add_dependencies(test_exporters server scripted_source)
