# The installed SDK, for find_package(yprof) and pkg-config. No file names the prefix, so an install
# can be moved.
include(CMakePackageConfigHelpers)

set_target_properties(yprof_sdk PROPERTIES EXPORT_NAME sdk)
set_target_properties(yprof_support PROPERTIES EXPORT_NAME support)
install(TARGETS yprof_sdk yprof_support EXPORT yprof ARCHIVE DESTINATION lib)
install(EXPORT yprof NAMESPACE yprof:: FILE yprofConfig.cmake DESTINATION lib/cmake/yprof)
write_basic_package_version_file(yprofConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/yprofConfigVersion.cmake" DESTINATION lib/cmake/yprof)

configure_file(yprof.pc.in yprof.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/yprof.pc" DESTINATION lib/pkgconfig)

install(DIRECTORY ../include/ DESTINATION include)
install(DIRECTORY ../examples/ DESTINATION ${YPROF_SCRIPT_DIR}/examples/sdk)
