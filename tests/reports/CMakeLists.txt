yprof_add_program(server "${PROJECT_SOURCE_DIR}/sdk/examples/server.c")
target_link_libraries(server PRIVATE yprof::sdk)
yprof_add_program(appetite appetite.c)
yprof_add_program(library_user library_user.cpp)
yprof_add_program(launcher launcher.c)
yprof_add_program(leaker leaker.c)

yprof_add_test_plugin(scripted_source)

yprof_add_test(reports scripted.c writers.c sinks.c memory.c lost.c growth.c gates.c
  plugin_tables.c stretches.c whole.c)
add_dependencies(test_reports appetite launcher server library_user leaker scripted_source)
