pkg_check_modules(OPENGL_LIBRARIES QUIET IMPORTED_TARGET gl egl x11)
if(NOT OPENGL_LIBRARIES_FOUND OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "The OpenGL tests need libgl-dev and libegl-dev on x86-64, so they are left out")
  return()
endif()

# The same cases as a program, and as a library that brings OpenGL in at run time.
yprof_add_program(opengl_cases cases.c rig.c)
yprof_add_program(opengl_loader loader.c)
add_library(opengl_module MODULE cases.c rig.c)
set_target_properties(opengl_module PROPERTIES C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
foreach(target opengl_cases opengl_module)
  target_link_libraries(${target} PRIVATE PkgConfig::OPENGL_LIBRARIES yprof::sdk)
  target_compile_options(${target} PRIVATE -fno-optimize-sibling-calls)
  yprof_own_code(${target})
  target_include_directories(${target} PRIVATE ..)
endforeach()

set(hooks "${PROJECT_SOURCE_DIR}/plugins/sources/opengl/hooks")
yprof_add_test(opengl opengl_test.c timer_test.c "${hooks}/gpu_timer.c" "${hooks}/gl.c")
target_include_directories(test_opengl PRIVATE "${hooks}")
add_dependencies(test_opengl plugin_opengl plugin_waits opengl_cases opengl_loader opengl_module)
