# Its suites share one timeout: Criterion leaks when a later test has an earlier deadline.
yprof_add_test(recording heaps_test.c merge_test.c refusal_test.c rings_test.c ../fuzz/rings.c
  tree_test.c unchanged_test.c widening_test.c)
target_compile_definitions(test_recording PRIVATE SANITIZED=$<BOOL:${YPROF_SANITIZE}>)

foreach(name busy_threads mappings named_threads no_descriptors raw_spawn serial_children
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

yprof_add_test(processes descendants_test.c limits_test.c sandbox_test.c)
foreach(name daemon_heap denying handoff hidden_exec limited sandboxed without_call)
  yprof_add_program(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-builtin)
  target_include_directories(${name} PRIVATE ..)
  # Lazy binding would take most of a small signal stack.
  target_link_options(${name} PRIVATE LINKER:-z,now)
  add_dependencies(test_processes ${name})
endforeach()
add_dependencies(test_processes service static_baseline test_heap_cases workers)
