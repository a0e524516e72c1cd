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

yprof_add_test(heap_cases cases_test.c find_texts_test.c hooks_test.c)

foreach(name abort_crash aligned_family baseline cancel_pending confined cross_thread_free
    daemon_closefds daemon_outlives deep_binding deep_recursion dlopen_same_addr exec_chain exit_raw
    failed_errno fork_no_exec fork_threads handler_allocates inside_dlopen jump_out many_threads
    peak_moment private_cxx probes_allocator realloc_edges realloc_race segfault sigkill_self
    spawn_kinds stale_frames wrapped_malloc handler_interrupts leaf_allocator lookalikes
    other_bindings other_memory)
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
add_case(mimalloc_texts mimalloc_texts.c ${MIMALLOC})

add_case(other_bindings_jemalloc other_bindings.c ${JEMALLOC})
target_compile_definitions(other_bindings_jemalloc PRIVATE OTHER_ALLOCATOR)
set_target_properties(other_bindings other_bindings_jemalloc PROPERTIES BUILD_RPATH "$ORIGIN")

find_library(TCMALLOC_STATIC libtcmalloc_minimal.a REQUIRED)
add_case(tcmalloc_static other_allocator.cpp ${TCMALLOC_STATIC})
target_compile_definitions(tcmalloc_static PRIVATE OWN_MALLOC=tc_malloc)
add_case(jemalloc_static_cxx other_allocator.cpp ${JEMALLOC_STATIC})
add_case(inlined_allocator inlined_allocator.c ${JEMALLOC_STATIC} m)

# A C program that opens the library of this name.
function(add_plugin_case name library)
  add_case(${name} opens_plugin.c)
  target_compile_definitions(${name} PRIVATE PLUGIN="lib${library}.so" ${ARGN})
  set_target_properties(${name} PROPERTIES BUILD_RPATH "$ORIGIN")
endfunction()

add_case_library(plugin_new_library libplugin_new plugin_new.cpp)
target_compile_options(plugin_new_library PRIVATE -fno-sized-deallocation)
add_plugin_case(plugin_new plugin_new)

add_case_library(starts_first libstarts_first deep_binding.c LIBRARY)
target_link_options(starts_first PRIVATE LINKER:-z,initfirst)
add_case_library(own_malloc_library libown_malloc own_malloc.c LIBRARY)
add_case(own_malloc own_malloc.c)

# jemalloc with the prefix that Rust programs give it.
set(prefixed "${CMAKE_CURRENT_BINARY_DIR}/libprefixed.a")
foreach(name malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx rallocx
    xallocx dallocx sdallocx)
  list(APPEND renames --redefine-sym ${name}=_rjem_${name})
endforeach()
add_custom_command(OUTPUT "${prefixed}" DEPENDS ${JEMALLOC_STATIC}
  COMMAND ${CMAKE_OBJCOPY} ${renames} ${JEMALLOC_STATIC} "${prefixed}")
add_custom_target(prefixed_archive DEPENDS "${prefixed}")

function(add_hidden_allocator name prefix archive)
  add_case_library(${name}_library lib${name} hidden_allocator.c PREFIX=${prefix})
  target_compile_options(${name}_library PRIVATE -fno-builtin)
  target_link_libraries(${name}_library PRIVATE "${archive}" m)
  target_link_options(${name}_library PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(${name}_library prefixed_archive)
  add_plugin_case(${name} ${name})
endfunction()

add_hidden_allocator(hidden_jemalloc "" ${JEMALLOC_STATIC})
add_hidden_allocator(prefixed_jemalloc _rjem_ "${prefixed}")
add_plugin_case(undumpable hidden_jemalloc GIVES_UP_MEMORY)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()
add_case_library(entry_shapes_library libentry_shapes entry_shapes.cpp LIBRARY)
add_case_library(entry_hooks libentry_hooks entry_hooks.c)
target_link_libraries(entry_hooks PRIVATE yprof::sdk)
add_case(entry_shapes entry_shapes.cpp entry_hooks entry_shapes_library)
target_link_options(entry_shapes PRIVATE LINKER:--no-as-needed)
