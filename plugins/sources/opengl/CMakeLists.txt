yprof_add_plugin(opengl opengl.c)

# It links to no OpenGL library, and reaches the program's through its GetProcAddress.
yprof_add_injected(yprof_opengl hooks/calls.c hooks/contexts.c hooks/gl.c hooks/gpu_timer.c)
# In every build type, a tail call must leave no frame.
target_compile_options(yprof_opengl PRIVATE -O2)
target_link_options(yprof_opengl PRIVATE LINKER:-z,now LINKER:--no-undefined)
add_dependencies(plugin_opengl yprof_opengl yprof_runtime)
