foreach(command yprof yprof-host)
  add_executable(${command} ${command}.c)
  target_link_libraries(${command} PRIVATE yprof_core)
  set_target_properties(${command} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  yprof_host_code(${command})
  install(TARGETS ${command} RUNTIME DESTINATION bin)
endforeach()

add_subdirectory(install)
