/* Looks for several texts in one pass. The constants of a large library take tens of megabytes, and
 * the program waits while they are searched. */
#ifndef CORE_HOOKS_FIND_TEXTS_H
#define CORE_HOOKS_FIND_TEXTS_H

#include <stddef.h>
#include <stdint.h>

/* Returns a bit for each of at most 32 texts that occurs. An empty one never does. */
uint32_t find_texts(const uint8_t *bytes, size_t size, const char *const *texts, size_t count);

#endif
