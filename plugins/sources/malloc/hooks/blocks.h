/* The hooks on an allocator's functions, by where their arguments lie. A number in a name is the
 * position of the size, or of a count that the size follows. */
#ifndef MALLOC_BLOCKS_H
#define MALLOC_BLOCKS_H

#include "hooks.h"

hook_fn hook_allocate_1, hook_allocate_2, hook_allocate_array_1, hook_allocate_array_2;
hook_fn hook_posix_memalign;
/* These return a new string. The last two may return their last argument instead. */
hook_fn hook_copy_text, hook_copy_wide_text, hook_realpath_2, hook_realpath_3;

/* The block comes just before the size or the count. */
hook_fn hook_resize_2, hook_resize_3, hook_resize_array_2, hook_resize_array_3;
hook_fn hook_resize_or_free_2, hook_resize_or_free_3; /* a failure frees the block */
hook_fn hook_reallocarr, hook_xallocx;

hook_fn hook_free;
hook_fn hook_heap_destroy; /* its companion is mi_heap_visit_blocks */

/* For glibc's, which reach no other hook but those on mappings. They are quicker when sampling. */
hook_fn hook_libc_calloc, hook_libc_free;
word hook_libc_malloc(yprof_hooked hooked, word a);
/* For an operator new that calls malloc. */
hook_fn hook_library_new;

/* For a function whose allocations and mappings are the allocator's own. */
hook_fn hook_internal;
/* For a function that is only ever called from the hooked ones, unless they have been inlined. */
hook_fn hook_slow_path;
/* For what a failing operator new calls before it runs the new_handler or throws. */
hook_fn hook_new_failed;

#endif
