#ifndef LMDB_KEYS_H
#define LMDB_KEYS_H

#include <endian.h>
#include <yprof/plugin.h>

/* A key as LMDB sorts it, and back. */
static inline yprof_key swap_key(yprof_key key)
{
    return (yprof_key){htobe64(key.stream), htobe64(key.index)};
}

static inline int compare_keys(yprof_key a, yprof_key b)
{
    if (a.stream != b.stream)
        return a.stream < b.stream ? -1 : 1;
    return (a.index > b.index) - (a.index < b.index);
}

#endif
