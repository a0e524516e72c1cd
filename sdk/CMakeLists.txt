add_library(yprof_sdk INTERFACE)
add_library(yprof::sdk ALIAS yprof_sdk)
target_include_directories(yprof_sdk INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(yprof_support STATIC ${support_sources})
add_library(yprof::support ALIAS yprof_support)
target_link_libraries(yprof_support PUBLIC yprof_sdk m)
yprof_host_code(yprof_support)

yprof_add_subdirectories(.)
