# Plugins as a third party writes them, with the public headers alone: $PROGRAMS/plugins/NAME.so.
function(add_test_plugin name source)
  add_library(test_plugin_${name} MODULE plugins/${source}.c)
  target_link_libraries(test_plugin_${name} PRIVATE yprof::sdk)
  target_compile_definitions(test_plugin_${name} PRIVATE ${ARGN})
  set_target_properties(test_plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/programs/plugins")
  yprof_own_code(test_plugin_${name})
endfunction()

foreach(name faulty greetings journal libgreeter outline sizes tally)
  add_test_plugin(${name} ${name})
endforeach()
foreach(flaw OTHER_ABI NO_SIZE NO_RENDER STRAY_OPTION OLDER NEWER)
  string(TOLOWER ${flaw} name)
  add_test_plugin(${name} versions ${flaw})
endforeach()

yprof_add_test(sdk install.c layout.c roles.c)
target_compile_definitions(test_sdk PRIVATE SANITIZED=$<BOOL:${YPROF_SANITIZE}>)
