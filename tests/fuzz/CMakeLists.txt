# yprof_add_fuzzer(NAME SOURCE...): with YPROF_FUZZ, the libFuzzer program tests/bin/fuzz_NAME.
# Otherwise it is only compiled, so that it keeps up with the code.
function(yprof_add_fuzzer name)
  if(YPROF_FUZZ)
    add_executable(fuzz_${name} ${ARGN})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  else()
    add_library(fuzz_${name} OBJECT ${ARGN})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE test_support)
  yprof_host_code(fuzz_${name})
endfunction()

yprof_add_fuzzer(chunk chunk.c)
yprof_add_fuzzer(rings rings.c)
file(GLOB heapprof_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/plugins/sources/heapprof/*.c")
yprof_add_fuzzer(heapprof heapprof.c ${heapprof_sources})
set(vulkan_parts clock.c frame_sorter.c image.c debug_names.c rows.c steps.c)
list(TRANSFORM vulkan_parts PREPEND "${PROJECT_SOURCE_DIR}/plugins/sources/vulkan/")
yprof_add_fuzzer(vulkan vulkan.c ${vulkan_parts})
