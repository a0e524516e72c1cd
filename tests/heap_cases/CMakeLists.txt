# As people's programs are: with default visibility, and every call to the allocator kept.
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

function(add_case name source)
  yprof_add_program(${name} ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -fno-builtin $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(test_heap_cases ${name})
endfunction()

function(add_case_library name file source)
  add_library(${name} SHARED ${source})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE ${ARGN})
  target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer)
  set_target_properties(${name} PROPERTIES PREFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs")
  add_dependencies(test_heap_cases ${name})
endfunction()

yprof_add_test(heap_cases cases_test.c)

foreach(name abort_crash aligned_family baseline cancel_pending confined cross_thread_free
    daemon_closefds daemon_outlives deep_binding deep_recursion dlopen_same_addr exec_chain exit_raw
    failed_errno fork_no_exec fork_threads handler_allocates inside_dlopen jump_out many_threads
    peak_moment private_cxx probes_allocator realloc_edges realloc_race segfault sigkill_self
    spawn_kinds stale_frames wrapped_malloc)
  add_case(${name} ${name}.c)
endforeach()
foreach(name cxx_new new_edges replaced_new)
  add_case(${name} ${name}.cpp)
endforeach()

foreach(name ctor_dtor early_calls locale_first)
  add_case_library(${name}_library lib${name} ${name}.c LIBRARY)
  add_case(${name} ${name}.c ${name}_library)
endforeach()

add_case_library(new_edges_library libnew_edges new_edges.cpp LIBRARY)
add_case_library(inside_dlopen_library libinside_dlopen inside_dlopen.c LIBRARY)
add_case_library(deep_binding_library libdeep_binding deep_binding.c LIBRARY)
target_compile_options(deep_binding PRIVATE -fno-pie)
target_link_options(deep_binding PRIVATE -no-pie)
set_target_properties(deep_binding inside_dlopen private_cxx PROPERTIES BUILD_RPATH "$ORIGIN")
add_case_library(same_addr_a dlopen_same_addr_a dlopen_same_addr.c
  PLUGIN=site_plugin_a SIZE=4129 FRAME=256)
add_case_library(same_addr_b dlopen_same_addr_b dlopen_same_addr.c
  PLUGIN=site_plugin_b SIZE=4133 FRAME=2048)

find_library(JEMALLOC jemalloc REQUIRED)
find_library(JEMALLOC_STATIC libjemalloc_pic.a REQUIRED)
find_library(TCMALLOC libtcmalloc_minimal.so.4 REQUIRED)
find_library(MIMALLOC mimalloc REQUIRED)
add_case(jemalloc_shared jemalloc_shared.cpp ${JEMALLOC})
add_case(jemalloc_static jemalloc_static.c ${JEMALLOC_STATIC} m stdc++)
add_case(jemalloc_static_early jemalloc_static.c ${JEMALLOC_STATIC} m ctor_dtor_library)
target_link_options(jemalloc_static_early PRIVATE LINKER:--no-as-needed)
add_case(mimalloc_heaps mimalloc_heaps.c ${MIMALLOC})
add_case(with_jemalloc other_allocator.cpp ${JEMALLOC})
add_case(with_tcmalloc other_allocator.cpp ${TCMALLOC})
add_case(with_mimalloc other_allocator.cpp ${MIMALLOC})
add_case(with_mi_new other_allocator.cpp ${MIMALLOC})
target_compile_definitions(with_mi_new PRIVATE OWN_MALLOC=mi_new)
target_compile_definitions(with_tcmalloc PRIVATE OWN_MALLOC=tc_malloc)
target_compile_definitions(with_mimalloc PRIVATE OWN_MALLOC=mi_malloc)
