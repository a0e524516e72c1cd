yprof_add_plugin(client attributes.c client.c open_frames.c pools.c spans.c tables.c)
add_dependencies(plugin_client yprof_runtime)
