if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
yprof_add_test(cpu reports_test.c samples_test.c unchanged_test.c)
yprof_add_test(cpu_attach attach_test.c)
# As for the suite `attach`.
set_tests_properties(cpu_attach PROPERTIES DISABLED ${YPROF_SANITIZE})

foreach(name busy signal_user)
  yprof_add_program(${name} ${name}.c)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-builtin)
  target_include_directories(${name} PRIVATE ..)
  add_dependencies(test_cpu ${name})
  add_dependencies(test_cpu_attach ${name})
endforeach()
target_link_options(busy PRIVATE LINKER:-z,lazy)
# Lazy binding would take most of a small stack.
target_link_options(signal_user PRIVATE LINKER:-z,now)

yprof_add_program(signal_user_static signal_user.c)
target_compile_definitions(signal_user_static PRIVATE _GNU_SOURCE)
target_include_directories(signal_user_static PRIVATE ..)
target_link_options(signal_user_static PRIVATE -static)

yprof_add_program(busy_asan busy.c)
target_compile_definitions(busy_asan PRIVATE _GNU_SOURCE)
target_include_directories(busy_asan PRIVATE ..)
target_compile_options(busy_asan PRIVATE -fsanitize=address)
target_link_options(busy_asan PRIVATE -fsanitize=address)

yprof_add_program(busy_inlined inlined.cpp)
target_compile_options(busy_inlined PRIVATE -O2 -g)

add_library(busy_constructor SHARED busy_constructor.c)
target_include_directories(busy_constructor PRIVATE ..)
yprof_own_code(busy_constructor)
set_target_properties(busy_constructor PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
add_dependencies(test_cpu signal_user_static busy_asan busy_inlined busy_constructor)
