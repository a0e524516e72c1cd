/* Stacks of the usual size, whatever `ulimit -s` says. The limit itself is the program's, and is
 * left alone. */
#ifndef CORE_BASE_LARGE_STACK_H
#define CORE_BASE_LARGE_STACK_H

/* For all threads that pthread_create starts from now on without a size of their own. */
void large_stack_for_threads(void);

/* Calls `work` on the main thread, whose own stack cannot grow past the limit. */
void large_stack_call(void (*work)(void *context), void *context);

#endif
