/* The hooks on the calls that map memory. */
#ifndef MALLOC_MAPPINGS_H
#define MALLOC_MAPPINGS_H

#include "hooks.h"

hook_fn hook_mmap, hook_munmap, hook_mremap, hook_mprotect, hook_shmat, hook_shmdt;
hook_fn hook_brk, hook_sbrk;
hook_fn hook_syscall; /* x86-64 only */

#endif
