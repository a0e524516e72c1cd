yprof_add_test(docs examples.c)
add_dependencies(test_docs server)
