if(NOT TARGET plugin_html)
  return()
endif()

yprof_add_program(all_sorts all_sorts.cpp)
yprof_add_test(html html_test.c ../reports/scripted.c)
add_dependencies(test_html all_sorts plugin_html scripted_source slow_frame)
