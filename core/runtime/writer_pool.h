/* Gives threads their writers. A thread has its own where the program can spare the address space
 * and the mappings; any other borrows a shared one for each record. */
#ifndef CORE_RUNTIME_WRITER_POOL_H
#define CORE_RUNTIME_WRITER_POOL_H

#include "runtime/ring_writer.h"

/* A writer for this thread at this depth, or NULL if events are lost. */
ring_writer *writer_pool_take(process_image *image, uint32_t depth);

/* Makes the shared writers now, while memory can still be mapped. */
void writer_pool_reserve(process_image *image);

/* From here on, all records of the image get next_stamp. */
void writer_pool_stop_using_counter(process_image *image);

/* Whether the address is in a writer's private memory. */
bool writer_pool_holds(const process_image *image, uintptr_t address);

/* Maps the rest of the image's first ring, if the program can spare that. It may move. */
bool writer_map_large_ring(ring_writer *self);

/* Makes each thread give back its writer of this image at its next record. */
void writer_pool_retire(process_image *image);
/* Frees those that have been given back, and returns whether that was all. */
bool writer_pool_free_unused(process_image *image);

#endif
