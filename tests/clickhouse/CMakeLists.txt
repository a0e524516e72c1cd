if(NOT TARGET plugin_clickhouse)
  return()
endif()

yprof_add_program(shop shop.c)
target_link_libraries(shop PRIVATE yprof::sdk)

yprof_add_test(clickhouse servers.c fleet_test.c failure_test.c ../reports/scripted.c)
add_dependencies(test_clickhouse plugin_clickhouse scripted_source shop)
