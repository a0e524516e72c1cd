/* The hooks on the calls that map memory. */
#ifndef MALLOC_MAPPINGS_H
#define MALLOC_MAPPINGS_H

#include "hooks.h"

hook_fn hook_mmap, hook_munmap, hook_mremap, hook_mprotect, hook_shmat, hook_shmdt;
hook_fn hook_brk, hook_sbrk;

word hook_syscall(yprof_hooked hooked, word number, word a, word b, word c, word d, word e, word f);

#endif
