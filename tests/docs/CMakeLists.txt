yprof_add_test(docs examples.c installed.c)
add_dependencies(test_docs catalog server slow_frame)
