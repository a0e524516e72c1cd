/* Huge pages for malloc's heap. They save a twelfth of a long scan's time, but cost a short
 * command, or one that forks, about a millisecond. */
#ifndef CORE_BASE_HUGE_HEAP_H
#define CORE_BASE_HUGE_HEAP_H

/* For the next megabytes that this thread, and any that starts later, allocates. Only the main
 * thread's first call has an effect, and none does under RLIMIT_AS or RLIMIT_DATA. */
void use_huge_heap(void);

#endif
