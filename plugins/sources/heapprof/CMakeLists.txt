file(GLOB sources CONFIGURE_DEPENDS *.c)
yprof_add_plugin(heapprof ${sources})
