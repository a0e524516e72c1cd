yprof_add_program(resident_cases resident_cases.c)
target_link_libraries(resident_cases PRIVATE ${CMAKE_DL_LIBS})

yprof_add_program(catalog "${PROJECT_SOURCE_DIR}/sdk/examples/catalog.c")

yprof_add_test(resident causes_test.c over_time_test.c ../reports/scripted.c)
add_dependencies(test_resident resident_cases server scripted_source)
