/* Keeps the runtime's memory out of what the program locks. */
#ifndef CORE_RUNTIME_MEMORY_LOCKS_H
#define CORE_RUNTIME_MEMORY_LOCKS_H

/* For a process that may have called mlockall before it was attached to. */
void unlock_own_memory(void);

#endif
