enable_language(CXX)
pkg_check_modules(TEST_LIBRARIES REQUIRED IMPORTED_TARGET criterion jansson)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
list(FILTER support_sources EXCLUDE REGEX "/skips.c$")
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC yprof_core PkgConfig::TEST_LIBRARIES)
yprof_host_code(test_support)

add_library(test_skips OBJECT support/skips.c)
target_link_libraries(test_skips PRIVATE PkgConfig::TEST_LIBRARIES)
yprof_host_code(test_skips)

# yprof_add_test(NAME SOURCE...): a Criterion suite, the target test_NAME.
function(yprof_add_test name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE test_support test_skips)
  set_target_properties(test_${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  yprof_host_code(test_${name})
  add_test(NAME ${name} COMMAND test_${name} --jobs 2)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# yprof_add_program(NAME SOURCE...): a program to profile, optimised as distributions build them.
# Tests run it as "$PROGRAMS/NAME".
function(yprof_add_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
endfunction()

# yprof_add_test_plugin(NAME): built from NAME.c. Tests load it as "$PROGRAMS/NAME.so".
function(yprof_add_test_plugin name)
  add_library(${name} MODULE ${name}.c)
  set_target_properties(${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
  target_link_libraries(${name} PRIVATE yprof::support)
  yprof_host_code(${name})
endfunction()

yprof_add_subdirectories(.)

# A folder that added no test counts as skipped, so that a suite cannot go missing unnoticed.
get_directory_property(folders SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  get_directory_property(tests DIRECTORY "${folder}" TESTS)
  if(NOT tests AND NOT name STREQUAL bench)
    add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" -E echo "skipped: the suite ${name}: not built")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
  endif()
endforeach()
