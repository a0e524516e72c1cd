file(GLOB sources CONFIGURE_DEPENDS *.c hooks/*.c unwind/*.c)
yprof_add_injected(yprof_runtime ${sources})
target_include_directories(yprof_runtime PRIVATE ..)
# Fortified headers would rename the functions that it stands in for. Lazy binding would run the
# loader inside hooks, on stacks that may be small.
target_compile_options(yprof_runtime PRIVATE -U_FORTIFY_SOURCE -fno-plt)
# Its references to those functions mean its own, also where it is opened after the C library.
target_link_options(yprof_runtime PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,now)
target_link_libraries(yprof_runtime PRIVATE gcc_s)
# Their declarations say that no pointer is null, but a program may pass one.
set_source_files_properties(exec.c PROPERTIES COMPILE_OPTIONS -fno-delete-null-pointer-checks)
# Its tail call must be one in every build type.
set_source_files_properties(raw_calls.c PROPERTIES COMPILE_OPTIONS -O2)
# Pairing registers in vectors lengthens the chain of loads that a walk waits for.
set_source_files_properties(unwind/walk.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Otherwise a prefetch for writing is compiled as one for reading.
  target_compile_options(yprof_runtime PRIVATE -mprfchw)
endif()
