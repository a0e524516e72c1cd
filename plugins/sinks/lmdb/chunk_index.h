/* Where each chunk of one commit lies. This is the only reading that goes through LMDB, which
 * trusts its pages and so may crash on a damaged file. */
#ifndef LMDB_CHUNK_INDEX_H
#define LMDB_CHUNK_INDEX_H

#include <endian.h>
#include <lmdb.h>
#include <yprof/plugin.h>

/* No lock file: there is one writer, and readers check for themselves that it has not overtaken
 * them. */
enum { ENVIRONMENT_FLAGS = MDB_NOSUBDIR | MDB_NOLOCK };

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

/* An index file is an index_head, then entries by descending key. */
typedef struct index_head {
    bool complete;
    yprof_error error; /* if it is not */
} index_head;

/* The bytes of a chunk that a writer may still move or replace follow its entry. */
#define COPIED UINT64_MAX

typedef struct index_entry {
    yprof_key key;
    uint64_t offset; /* in the store, or COPIED */
    uint64_t size;
} index_entry;

/* Writes the index of the store open as `store` into the empty file `index_fd`. */
void chunk_index_write(int store, bool growing, int index_fd);

#endif
