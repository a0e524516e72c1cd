set(plugin "${PROJECT_SOURCE_DIR}/plugins/sources/heapprof")
yprof_add_test(heapprof damage_test.c test_file.c generated_test.c recordings_test.c
  "${plugin}/file.c" "${plugin}/reader.c")
target_include_directories(test_heapprof PRIVATE "${plugin}")
