yprof_add_plugin(waits waits.c)

yprof_add_injected(yprof_waits hooks/libc.c hooks/timing.c)
# In every build type, a tail call must leave no frame. A cancelled thread runs the hooks' cleanups.
target_compile_options(yprof_waits PRIVATE -O2 -fexceptions -fno-plt)
target_link_options(yprof_waits PRIVATE LINKER:-z,now)
add_dependencies(plugin_waits yprof_waits yprof_runtime)
