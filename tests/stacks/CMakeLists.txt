yprof_add_test(stacks frames.c jit.c marks.c names.c notes.c perf_maps.c stripped.c
  unloading.c unwinding.c)
add_dependencies(test_stacks stale_frames)

# stacks_program(FILE): the program stacks_NAME. The tests of names also build some their own way.
function(stacks_program file)
  cmake_path(GET file STEM name)
  yprof_add_program(stacks_${name} programs/${file})
  target_compile_definitions(stacks_${name} PRIVATE _GNU_SOURCE)
  add_dependencies(test_stacks stacks_${name})
endfunction()

foreach(file IN ITEMS charsets.c churn.c deep.c exceptions.cpp inlined.c loader.c long_name.cpp
    plugin.c qualified.cpp tail_calls.c two_calls.c)
  stacks_program(${file})
endforeach()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  foreach(file IN ITEMS generated.cpp mapped_jit.c random_stacks.c side_stacks.c)
    stacks_program(${file})
  endforeach()
endif()
