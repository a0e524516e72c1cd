# The build tree has the layout of an install, so that programs find their files the same way.
set(YPROF_PLUGIN_DIR lib/yprof)
set(YPROF_SCRIPT_DIR share/yprof)

# Adds every folder below `parent` that has a CMakeLists.txt.
function(yprof_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

# The settings of all our code.
function(yprof_own_code target)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=" $<$<BOOL:${YPROF_WERROR}>:-Werror>)
endfunction()

# Code that runs in the host, where sanitizers can watch it.
function(yprof_host_code target)
  yprof_own_code(${target})
  if(YPROF_SANITIZE)
    set(flags -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_compile_options(${target} PRIVATE
      ${flags} $<$<BOOL:${YPROF_FUZZ}>:-fsanitize=fuzzer-no-link>)
    target_link_options(${target} PUBLIC ${flags})
  elseif(YPROF_SANITIZE_THREADS)
    target_compile_options(${target} PRIVATE -fsanitize=thread)
    target_link_options(${target} PUBLIC -fsanitize=thread)
  endif()
endfunction()

function(yprof_place_library target)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${YPROF_PLUGIN_DIR}"
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION ${YPROF_PLUGIN_DIR})
endfunction()

# yprof_add_plugin(NAME SOURCE...): the target plugin_NAME, as lib/yprof/NAME.so.
function(yprof_add_plugin name)
  add_library(plugin_${name} MODULE ${ARGN})
  set_target_properties(plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
  target_link_libraries(plugin_${name} PRIVATE yprof::support)
  target_link_options(plugin_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  yprof_host_code(plugin_${name})
  yprof_place_library(plugin_${name})
endfunction()

# yprof_add_injected(TARGET SOURCE...): lib/yprof/libTARGET.so, which runs inside the program.
function(yprof_add_injected target)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE yprof::sdk)
  # Attaching tells by this whether a process holds the library from another build.
  target_link_options(${target} PRIVATE LINKER:--build-id)
  yprof_own_code(${target})
  yprof_place_library(${target})
endfunction()
