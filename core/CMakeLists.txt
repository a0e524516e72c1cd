pkg_check_modules(CORE_LIBRARIES REQUIRED IMPORTED_TARGET
  libuv lua5.4 libzstd libxxhash libdw libelf zlib liblzma)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)

# The runtime is a library of its own, which runs inside the program.
add_subdirectory(runtime)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.c)
list(FILTER sources EXCLUDE REGEX "^runtime/")
add_library(yprof_core STATIC ${sources})
target_include_directories(yprof_core PUBLIC .)
include(../plugins/defaults.cmake)
target_compile_definitions(yprof_core PRIVATE ${YPROF_DEFAULT_PLUGINS}
  YPROF_VERSION="${PROJECT_VERSION}"
  YPROF_PLUGIN_DIR="${YPROF_PLUGIN_DIR}" YPROF_SCRIPT_DIR="${YPROF_SCRIPT_DIR}")
target_link_libraries(yprof_core PUBLIC
  yprof::support PkgConfig::CORE_LIBRARIES ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY}
  Threads::Threads ${CMAKE_DL_LIBS})
yprof_host_code(yprof_core)
# Packing neighbouring fields into vectors costs these loops more than the stores that it saves.
set_source_files_properties(heap/heap_writer.c heap/ordinary_events.c heap/slot_exchange.c
  rings/rings.c rings/window_merge.c
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
