# What an install holds for people, and the Debian package: cmake --build build -t package
install(FILES yprof.1 yprof-host.1 DESTINATION share/man/man1)
foreach(command yprof yprof-host)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${command})
endforeach()
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION share/doc/yprof RENAME copyright)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs/" DESTINATION share/doc/yprof PATTERN *.md EXCLUDE)

file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages ITEMS "${PROJECT_SOURCE_DIR}/README.md"
    "${PROJECT_SOURCE_DIR}/CHANGELOG.md")
  cmake_path(GET page FILENAME name)
  set(installed "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(OUTPUT "${installed}" DEPENDS "${page}" links.sed VERBATIM
    COMMAND sed -E -f "${CMAKE_CURRENT_SOURCE_DIR}/links.sed" "${page}" > "${installed}")
  list(APPEND manual "${installed}")
endforeach()
add_custom_target(manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION share/doc/yprof)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The yprof authors")
set(CPACK_PACKAGE_DESCRIPTION
  "Records every allocation of a program with its whole stack, and GPU frame
times, in one trace that Lua reports and C plugins can read.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libvulkan1")
include(CPack)
