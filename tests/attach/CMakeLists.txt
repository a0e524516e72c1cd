if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
yprof_add_test(attach counts_test.c refusals_test.c resident_test.c unharmed_test.c)
add_dependencies(test_attach resident_cases)
# The tracer is a fork of the threaded host, and allocates. glibc's malloc allows that, but gcc 12's
# ASan leaves its own locks held across a fork, and the tracer then hangs.
set_tests_properties(attach PROPERTIES DISABLED ${YPROF_SANITIZE})

foreach(name counted slow_loader stressed)
  yprof_add_program(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-builtin)
  add_dependencies(test_attach ${name})
endforeach()

yprof_add_program(counted_static counted.c)
target_compile_definitions(counted_static PRIVATE _GNU_SOURCE)
target_link_options(counted_static PRIVATE -static)

foreach(name kill_at other_runtime)
  add_library(${name} MODULE ${name}.c)
  yprof_own_code(${name})
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
endforeach()
add_dependencies(test_attach counted_static kill_at other_runtime)
