#ifndef CORE_RUNTIME_INCOMPATIBLE_H
#define CORE_RUNTIME_INCOMPATIBLE_H

#include <stdbool.h>

/* Whether the program's loader would complain of our libraries, or give up: it is musl's, or for
 * another processor or word size. It allocates nothing and is no cancellation point. */
bool is_incompatible_program(const char *path);

#endif
