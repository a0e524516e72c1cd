#include "header.h"

#include <inttypes.h>
#include <lmdb.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC UINT32_C(0xBEEFC0DE)

enum { DATA_VERSION = 1, USUAL_PAGE = 4096, MAX_PAGE = 32768 };

_Static_assert(MDB_VERSION_FULL < MDB_VERINT(0, 9, 90), "this LMDB cannot read released stores");
_Static_assert(offsetof(meta_page, seal) == 152, "the layout is that of a 64-bit LMDB 0.9");

/* What lies past the end of the file reads as zeros. */
static bool read_page(header *self, size_t number, int fd, uint64_t page_size, yprof_error *error)
{
    self->unreadable =
        pread(fd, &self->pages[number], sizeof(meta_page), (off_t)(number * page_size)) < 0;
    return !self->unreadable || yprof_fail(error, "read it: %m");
}

static bool is_known(const meta_page *page)
{
    return page->magic == MAGIC && page->version == DATA_VERSION;
}

static bool damaged(yprof_error *error)
{
    return yprof_fail(error, "the store is damaged: its header is broken");
}

/* In every LMDB the version follows the magic number, but their place differs: byte 16 in 0.9, 24
 * in 1.0, and less on 32-bit machines. */
static bool fail_unknown(header *self, int fd, yprof_error *error)
{
    if (read_page(self, 1, fd, USUAL_PAGE, error) && is_known(&self->pages[1]))
        return damaged(error);
    uint32_t words[8];
    memcpy(words, &self->pages[0], sizeof words);
    for (size_t i = 3; i < 7; i++) {
        if (words[i] == MAGIC && words[i + 1] != DATA_VERSION)
            return yprof_fail(error,
                              "it has LMDB's file format %" PRIu32
                              "%s, and yprof reads only format "
                              "%d, of LMDB 0.9; convert it with mdb_dump and mdb_load",
                              words[i + 1], words[i + 1] == 3 ? ", of LMDB 1.0" : "", DATA_VERSION);
        if (words[i] == MAGIC || words[i] == __builtin_bswap32(MAGIC))
            return yprof_fail(error, "it is an LMDB file of another word size or byte order");
    }
    return yprof_fail(error, "it is not a yprof store");
}

bool header_read(header *self, int fd, yprof_error *error)
{
    struct stat status;
    *self = (header){.unreadable = fstat(fd, &status) != 0};
    if (self->unreadable)
        return yprof_fail(error, "read it: %m");
    self->file_size = (uint64_t)status.st_size;
    if (!S_ISREG(status.st_mode))
        return yprof_fail(error, "it is not a yprof store, but a folder or a special file");
    if (self->file_size == 0)
        return yprof_fail(error, "it is not a yprof store: the file is empty");
    if (!read_page(self, 0, fd, 0, error))
        return false;
    if (!is_known(&self->pages[0]))
        return fail_unknown(self, fd, error);

    const uint64_t page_size = header_page_size(self);
    const bool plausible =
        page_size >= USUAL_PAGE && page_size <= MAX_PAGE && (page_size & (page_size - 1)) == 0;
    if (self->file_size < 2 * (plausible ? page_size : USUAL_PAGE))
        return yprof_fail(error, "the store is truncated: it has only %" PRIu64 " bytes",
                          self->file_size);
    if (!plausible)
        return damaged(error);
    return read_page(self, 1, fd, page_size, error) &&
           ((is_known(&self->pages[1]) && self->pages[1].free.page_size == page_size) ||
            damaged(error));
}

bool header_seal(header *self, int fd)
{
    /* LMDB does not write last pages that are free, which would look like truncation. */
    const uint64_t size = header_committed_size(self);
    if (self->file_size < size && ftruncate(fd, (off_t)size) != 0)
        return false;
    const size_t number = (size_t)(header_latest(self) - self->pages);
    meta_page *page = &self->pages[number];
    page->seal = (seal){page->commit, page->chunks.root};
    const off_t offset = (off_t)(number * header_page_size(self) + offsetof(meta_page, seal));
    return pwrite(fd, &page->seal, sizeof page->seal, offset) == sizeof page->seal;
}

static bool is_sealed(const meta_page *page)
{
    return page->seal.commit && page->seal.commit == page->commit;
}

/* A writer that is killed before it seals leaves the seal of two commits before. Both numbers then
 * differ, since LMDB has not yet reused that commit's root. */
static bool contradicts_seal(const meta_page *page)
{
    return page->seal.commit && is_sealed(page) != (page->seal.root == page->chunks.root);
}

bool header_check_whole(const header *self, yprof_error *error)
{
    const meta_page *latest = header_latest(self);
    const meta_page *earlier = &self->pages[latest == self->pages];
    if (latest->commit - earlier->commit > 1 || latest->last_page >= INT64_MAX / MAX_PAGE ||
        contradicts_seal(latest) || contradicts_seal(earlier))
        return damaged(error);
    /* The file gets a commit's full length only when that is sealed. */
    const meta_page *whole = is_sealed(earlier) && !is_sealed(latest) ? earlier : latest;
    return self->file_size / header_page_size(self) > whole->last_page ||
           yprof_fail(error, "the store is truncated: it has %" PRIu64 " of %" PRIu64 " bytes",
                      self->file_size, header_committed_size(self));
}
