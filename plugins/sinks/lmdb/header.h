/* The first two pages of an LMDB 0.9 file. They are checked before LMDB sees the file, because it
 * divides by their page size, maps whatever length they give, and cannot name another format. */
#ifndef LMDB_HEADER_H
#define LMDB_HEADER_H

#include <stdint.h>
#include <yprof/error.h>

/* MDB_db in mdb.c. */
typedef struct tree_header {
    uint32_t page_size; /* only in the tree of free pages */
    uint16_t flags, depth;
    uint64_t branch_pages, leaf_pages, overflow_pages, entries, root;
} tree_header;

/* LMDB has no checksum on these, and with another value either leads to an earlier commit. So the
 * writer repeats them once the commit is whole. yprof 0.1.0 leaves zeros. */
typedef struct seal {
    uint64_t commit, root;
} seal;

/* The start of an MDB_page, then MDB_meta, then bytes that LMDB does not use. */
typedef struct meta_page {
    uint64_t page_header[2];
    uint32_t magic, version;
    uint64_t address, map_size;
    tree_header free, chunks;
    uint64_t last_page, commit;
    seal seal;
} meta_page;

/* Commits write the two pages in turn. */
typedef struct header {
    meta_page pages[2];
    uint64_t file_size;
    bool unreadable; /* header_read failed, and not for what the file holds */
} header;

/* Fails unless the file is of LMDB 0.9. */
bool header_read(header *self, int fd, yprof_error *error);
/* For a file that is not being written: fails unless all of its last commit is there. */
bool header_check_whole(const header *self, yprof_error *error);
/* Call it after each commit. Sets errno if it fails. */
bool header_seal(header *self, int fd);

static inline const meta_page *header_latest(const header *self)
{
    return &self->pages[self->pages[1].commit > self->pages[0].commit];
}

static inline uint64_t header_page_size(const header *self)
{
    return self->pages[0].free.page_size;
}

/* The length that the last commit gives the file. */
static inline uint64_t header_committed_size(const header *self)
{
    return (header_latest(self)->last_page + 1) * header_page_size(self);
}

#endif
