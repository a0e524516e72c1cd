find_package(Vulkan QUIET)
find_program(YPROF_GLSLANG glslangValidator)
pkg_check_modules(XCB QUIET IMPORTED_TARGET xcb)
if(NOT TARGET plugin_vulkan OR NOT Vulkan_FOUND OR NOT YPROF_GLSLANG OR NOT XCB_FOUND)
  message(STATUS
    "The Vulkan tests need libvulkan-dev, glslang-tools and libxcb1-dev, so they are left out")
  return()
endif()

foreach(stage comp vert frag)
  set(source "${CMAKE_CURRENT_SOURCE_DIR}/programs/work.${stage}")
  add_custom_command(OUTPUT work_${stage}.spv.inc DEPENDS "${source}"
    COMMAND "${YPROF_GLSLANG}" --quiet -V -x -o work_${stage}.spv.inc "${source}")
  list(APPEND shaders work_${stage}.spv.inc)
endforeach()
add_library(vulkan_rig STATIC programs/rig.c programs/passes.c ${shaders})
target_include_directories(vulkan_rig PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(vulkan_rig PUBLIC Vulkan::Vulkan)

yprof_add_program(vulkan_cases programs/cases.c programs/model_cases.c programs/naming_cases.c
  programs/queue_cases.c)
yprof_add_program(vulkan_hitch programs/hitch.c)
yprof_add_program(vulkan_stalls ../frames/stalls.c)
target_compile_definitions(vulkan_stalls PRIVATE VULKAN)
target_link_libraries(vulkan_stalls PRIVATE vulkan_rig)
target_link_libraries(vulkan_cases PRIVATE vulkan_rig yprof::sdk)
target_link_libraries(vulkan_hitch PRIVATE vulkan_rig PkgConfig::XCB)

add_library(faking_layer MODULE faking_layer.c gpu_model.c)
target_include_directories(faking_layer SYSTEM PRIVATE "${YPROF_VULKAN_HEADERS}")
configure_file(faking_layer.json layers/faking_layer.json COPYONLY)
add_library(failing_malloc MODULE failing_malloc.c)
foreach(target vulkan_rig vulkan_cases vulkan_stalls vulkan_hitch faking_layer failing_malloc)
  yprof_own_code(${target})
endforeach()

yprof_add_test(vulkan capture.c fixture.c cases_test.c faked_test.c frames_flag_test.c
  model_test.c programs_test.c waits_test.c)
add_dependencies(test_vulkan plugin_vulkan plugin_waits
  vulkan_cases vulkan_hitch faking_layer failing_malloc)
target_sources(test_vulkan PRIVATE stalls_test.c ../frames/stalls_named.c)
add_dependencies(test_vulkan vulkan_stalls)
