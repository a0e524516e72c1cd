yprof_add_plugin(cpu cpu.c events.c silence.c)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(GLOB sampler CONFIGURE_DEPENDS sampler/*.c)
  yprof_add_injected(yprof_cpu ${sampler})
  # In every build type, a tail call must leave no frame below a thread's function. A stack
  # protector would read the thread's descriptor before the handler has checked it.
  target_compile_options(yprof_cpu PRIVATE -O2 -fno-plt -fno-stack-protector -U_FORTIFY_SOURCE)
  target_link_options(yprof_cpu PRIVATE LINKER:-z,now LINKER:-z,initfirst)
  add_dependencies(plugin_cpu yprof_cpu yprof_runtime)
endif()
