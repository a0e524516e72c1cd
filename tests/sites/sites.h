/* Builds the programs of this folder, and asks for their sites. */
#ifndef TESTS_SITES_SITES_H
#define TESTS_SITES_SITES_H

#include "support/shell.h"

#define SOURCES "$SOURCE/tests/sites/programs"
#define COMPILE "cc -O1 -g -I" SOURCES " "

/* The bytes that a site of t.yprof allocated, with these flags. */
static inline int64_t site_bytes(const char *site, const char *flags)
{
    return shell_int("yprof query t.yprof \"trace.allocs:where{site = '%s'}:sum 'bytes' or 0\" "
                     "--format json %s",
                     site, flags);
}

#endif
