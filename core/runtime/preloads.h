/* Our entries in a new program's LD_PRELOAD. A process that can no longer read them,
 * as after it has changed its user, gets them from the host as descriptors, which the new
 * program closes. Nothing here allocates, since it runs between vfork and exec. */
#ifndef CORE_RUNTIME_PRELOADS_H
#define CORE_RUNTIME_PRELOADS_H

#include <stdbool.h>
#include <stddef.h>

/* The dot tells such an entry from any of the user's. */
#define DESCRIPTOR_PREFIX "/proc/self/fd/./"

enum { MAX_DESCRIPTORS = 16 };

typedef struct preloads {
    const char *list; /* NULL if the new program cannot load them */
    char descriptors[MAX_DESCRIPTORS * sizeof DESCRIPTOR_PREFIX "2147483647:"];
} preloads;

/* Both keep errno. Descriptors are used only if the new program will inherit them. */
void preloads_open(preloads *self, bool inherits_descriptors);
void preloads_close(const preloads *self);

/* Closes the descriptors that a list names, and returns whether it names any. */
bool preloads_close_descriptors(const char *list);

/* For a descriptor's path; printf needs more stack than a signal handler may have. Returns the end.
 */
char *append_decimal(char *text, unsigned number);

bool preloads_any_ours(const char *list);

/* Writes `first`, then the entries of `list` that are not ours, and returns the end. With an empty
 * `first`, `text` may be `list`. */
char *preloads_join(char *text, const char *first, const char *list);

#endif
