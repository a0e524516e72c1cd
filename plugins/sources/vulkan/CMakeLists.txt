# The layer needs the headers alone: it reaches Vulkan through the loader that loads it.
find_path(YPROF_VULKAN_HEADERS vulkan/vk_layer.h)
if(NOT YPROF_VULKAN_HEADERS)
  message(STATUS "No Vulkan headers (libvulkan-dev): the vulkan source is left out")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
yprof_add_plugin(vulkan ${sources})

# The containers are compiled again, since those of the host may carry sanitizers.
file(GLOB layer CONFIGURE_DEPENDS layer/*.c)
yprof_add_injected(yprof_vulkan ${layer}
  "${PROJECT_SOURCE_DIR}/sdk/support/map.c" "${PROJECT_SOURCE_DIR}/sdk/support/memory.c")
target_include_directories(yprof_vulkan SYSTEM PRIVATE "${YPROF_VULKAN_HEADERS}")
# Its serial numbers must outlast an instance, after which the loader unloads layers.
target_link_options(yprof_vulkan PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
add_dependencies(plugin_vulkan yprof_vulkan yprof_runtime)

set(manifests ${YPROF_PLUGIN_DIR}/vulkan/implicit_layer.d)
configure_file(layer/yprof.json "${PROJECT_BINARY_DIR}/${manifests}/yprof.json" COPYONLY)
install(FILES layer/yprof.json DESTINATION ${manifests})
