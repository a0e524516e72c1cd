yprof_add_plugin(malloc malloc.c)

file(GLOB hooks CONFIGURE_DEPENDS hooks/*.c)
yprof_add_injected(yprof_malloc ${hooks})
# In every build type, a hook's tail call must leave no frame of its own in the stacks. The compiler
# must not turn a hook's body into a call to itself, and C++ exceptions pass through.
target_compile_options(yprof_malloc PRIVATE -O2 -fno-builtin -fexceptions -fno-plt -U_FORTIFY_SOURCE)
target_link_options(yprof_malloc PRIVATE LINKER:-z,now)
add_dependencies(plugin_malloc yprof_malloc yprof_runtime)
