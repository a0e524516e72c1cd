/* For loops over cells that the compiler can turn into vector instructions. */
#ifndef CORE_TRACE_VECTORS_H
#define CORE_TRACE_VECTORS_H

#include <yprof/model.h>

/* Comparing and multiplying 64-bit lanes takes more than x86-64's baseline. The loader picks a
 * clone before ThreadSanitizer has started, which would crash. */
#if defined __x86_64__ && __GNUC__ >= 12 && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS                                                                               \
    __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), optimize("O3")))
#else
#define WIDE_VECTORS
#endif

void fill_cells(yprof_cell *cells, size_t count, yprof_cell value);
/* The bits that any of them has. */
uint64_t cells_union(const yprof_cell *cells, size_t count);

#endif
