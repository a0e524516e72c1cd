/* What programs do through `syscall`, past the C library's own functions. */
#ifndef CORE_RUNTIME_RAW_CALLS_H
#define CORE_RUNTIME_RAW_CALLS_H

/* The runtime's own call, which it must not take for the program's. */
void unfollowed_prctl(int option, unsigned long argument);

#endif
