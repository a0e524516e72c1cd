yprof_add_plugin(malloc malloc.c)

# The same hooks in two libraries: one patches the allocator's entries, and one exports its names.
file(GLOB hooks CONFIGURE_DEPENDS hooks/*.c)
yprof_add_injected(yprof_malloc ${hooks} by_entry.c)
yprof_add_injected(yprof_malloc_names ${hooks} by_name.c)
target_link_options(yprof_malloc PRIVATE LINKER:-z,initfirst)
foreach(library yprof_malloc yprof_malloc_names)
  # In every build type, a hook's tail call must leave no frame of its own in the stacks. The
  # compiler must not turn a hook's body into a call to itself.
  target_compile_options(${library} PRIVATE -O2 -fno-builtin -fno-plt -U_FORTIFY_SOURCE)
  target_link_options(${library} PRIVATE LINKER:-z,now)
  add_dependencies(plugin_malloc ${library} yprof_runtime)
endforeach()
