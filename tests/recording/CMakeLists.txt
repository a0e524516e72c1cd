# Its suites share one timeout: Criterion leaks when a later test has an earlier deadline.
yprof_add_test(recording heaps_test.c refusal_test.c rings_test.c ../fuzz/rings.c
  tree_test.c unchanged_test.c)

foreach(name mappings named_threads no_descriptors raw_spawn serial_children
    sampled corrupter service signal_counter)
  yprof_add_program(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-builtin)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE yprof::sdk)
  add_dependencies(test_recording ${name})
endforeach()

yprof_add_program(static_baseline ../heap_cases/baseline.c)
target_link_options(static_baseline PRIVATE -static)
add_dependencies(test_recording static_baseline test_heap_cases)
