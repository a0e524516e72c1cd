#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    VERSION = 6,
    SIGNATURE_BYTES = 16,
    TRAILER_BYTES = 8,
    /* The timeline, the only table that grows with the run, takes 24 bytes for each MiB. */
    MAX_TABLE_BYTES = 1 << 30,
};

static const char file_signature[] =
    "\x68\x30\xa4\x57\x18\xec\xd6\xa1\x61\x9c\x1d\x43\xe1\x47\x27\xb6";
static const char tables_signature[] =
    "\xe4\x37\x29\x60\x3e\x31\x89\x12\xaa\x93\xc8\x76\xf4\x6a\x95\x11";

bool heapprof_read_at(const heapprof_file *self, uint64_t offset, void *into, size_t size,
                      yprof_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(self->fd, (char *)into + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return fail_at(error, offset + done, "%s",
                           got ? strerror(errno) : "the file ends too early");
        done += (size_t)YPROF_MAX(got, 0);
    }
    return true;
}

/* The tables in memory, and how far they have been parsed. */
typedef struct parser {
    heapprof_file *file;
    uint64_t start; /* in the file */
    char *at, *end;
    yprof_error *error;
} parser;

static uint64_t offset_of(const parser *self)
{
    return self->start + (uint64_t)(self->at - self->file->text);
}

static uint32_t parse_word(parser *self)
{
    self->at += 4;
    return word_at(self->at - 4);
}

/* A count of entries that take at least `each` bytes. */
static bool parse_count(parser *self, const char *entries, size_t each, size_t *count)
{
    const uint64_t offset = offset_of(self);
    if (self->end - self->at < 4)
        return fail_at(self->error, offset, "the file ends before its %s", entries);
    *count = parse_word(self);
    return *count <= (size_t)(self->end - self->at) / each ||
           fail_at(self->error, offset, "%zu %s cannot fit in the %td bytes that are left", *count,
                   entries, self->end - self->at);
}

static bool parse_index(parser *self, const char *of, size_t count, uint32_t *index)
{
    *index = parse_word(self);
    return *index < count || fail_at(self->error, offset_of(self) - 4,
                                     "there is no %s %u; the file has %zu", of, *index, count);
}

/* Moves the text over its length, which leaves space for a NUL. */
static bool parse_name(parser *self, const char **name)
{
    const uint64_t offset = offset_of(self);
    char *start = self->at;
    uint64_t length = 0;
    bool more = true;
    for (int shift = 0; more && shift < 35 && self->at < self->end; shift += 7) {
        length |= (uint64_t)(*self->at & 0x7f) << shift;
        more = *self->at++ & 0x80;
    }
    if (more || length > (uint64_t)(self->end - self->at))
        return fail_at(self->error, offset, "a name runs past the end of the file");
    *name = memmove(start, self->at, length);
    start[length] = '\0';
    self->at += length;
    return true;
}

static bool parse_names(parser *self)
{
    heapprof_file *file = self->file;
    size_t count = 0;
    const char *name = NULL;
    if (!parse_count(self, "types", 1, &count))
        return false;
    while (file->types.count < count && parse_name(self, &name))
        YPROF_PUSH(&file->types, {name});
    if (file->types.count < count || !parse_count(self, "methods", 1, &count))
        return false;
    while (file->methods.count < count && parse_name(self, &name))
        YPROF_PUSH(&file->methods, name);
    return file->methods.count == count;
}

static bool parse_backtraces(parser *self)
{
    size_t count = 0;
    if (!parse_count(self, "backtraces", 24, &count))
        return false;
    YPROF_RESIZE(&self->file->backtraces, count);
    YPROF_EACH (each, &self->file->backtraces) {
        each->depth = parse_word(self);
        if (each->depth > BACKTRACE_DEPTH)
            return fail_at(self->error, offset_of(self) - 4,
                           "a backtrace has %u methods; the most is %d", each->depth,
                           BACKTRACE_DEPTH);
        for (uint32_t i = 0; i < each->depth; i++)
            if (!parse_index(self, "method", self->file->methods.count, &each->methods[i]))
                return false;
        self->at += (BACKTRACE_DEPTH - each->depth) * 4;
    }
    return true;
}

static bool parse_contexts(parser *self)
{
    heapprof_file *file = self->file;
    size_t count = 0;
    if (!parse_count(self, "contexts", 12, &count))
        return false;
    YPROF_RESIZE(&file->contexts, count);
    YPROF_EACH (each, &file->contexts) {
        if (!parse_index(self, "type", file->types.count, &each->type))
            return false;
        each->size = parse_word(self);
        if (!parse_index(self, "backtrace", file->backtraces.count, &each->backtrace))
            return false;
    }
    return true;
}

static bool parse_timeline(parser *self)
{
    size_t count = 0;
    if (!parse_count(self, "timeline entries", 24, &count))
        return false;
    YPROF_RESIZE(&self->file->timeline, count);
    YPROF_EACH (each, &self->file->timeline) {
        *each = (heapprof_special){word_at(self->at), word_at(self->at + 4), word_at(self->at + 8),
                                   word_at(self->at + 16)};
        if (each->kind > SPECIAL_CHECKPOINT)
            return fail_at(self->error, offset_of(self) + 4,
                           "a timeline entry has the unknown kind %u", each->kind);
        self->at += 24;
    }
    return true;
}

static bool parse_type_peaks(parser *self)
{
    size_t count = 0;
    if (!parse_count(self, "maxima of types", 8, &count))
        return false;
    if (count != self->file->types.count)
        return fail_at(self->error, offset_of(self) - 4, "there are %zu maxima for %zu types",
                       count, self->file->types.count);
    YPROF_EACH (each, &self->file->types) {
        each->peak_bytes = (int64_t)long_at(self->at);
        self->at += 8;
    }
    return true;
}

static bool check_version(const char *header, uint64_t offset, yprof_error *error)
{
    const uint32_t version = word_at(header + SIGNATURE_BYTES);
    return version == VERSION ||
           fail_at(error, offset + SIGNATURE_BYTES,
                   "this is heap-prof format version %u; yprof reads version %d", version, VERSION);
}

static bool load_tables(heapprof_file *self, uint64_t start, uint64_t end, yprof_error *error)
{
    const uint64_t size = end - start;
    if (size > MAX_TABLE_BYTES)
        return fail_at(error, start, "the tables take more than 1 GiB");
    self->text = yprof_reallocate(NULL, size, 1);
    self->has_tables = true;
    self->records_end = start;
    parser tables = {self, start, self->text + HEADER_BYTES, self->text + size, error};
    return heapprof_read_at(self, start, self->text, size, error) &&
           check_version(self->text, start, error) && parse_names(&tables) &&
           parse_backtraces(&tables) && parse_contexts(&tables) && parse_timeline(&tables) &&
           parse_type_peaks(&tables);
}

/* Without tables, the last bytes are those of some record. */
static bool find_tables(heapprof_file *self, yprof_error *error)
{
    const uint64_t end = self->records_end - TRAILER_BYTES;
    char found[SIGNATURE_BYTES];
    if (!heapprof_read_at(self, end, found, TRAILER_BYTES, error))
        return false;
    for (uint64_t start = word_at(found); start + HEADER_BYTES <= end; start += OFFSET_WRAP) {
        if (!heapprof_read_at(self, start, found, sizeof found, error))
            return false;
        if (memcmp(found, tables_signature, sizeof found) == 0)
            return load_tables(self, start, end, error);
    }
    return true;
}

static bool check_header(const heapprof_file *self, yprof_error *error)
{
    char header[HEADER_BYTES];
    const size_t size = YPROF_MIN(self->records_end, sizeof header);
    if (size == 0)
        return fail_at(error, 0, "the file is empty");
    if (!heapprof_read_at(self, 0, header, size, error))
        return false;
    if (memcmp(header, file_signature, YPROF_MIN(size, SIGNATURE_BYTES)) != 0) {
        const bool compressed =
            size >= 4 && (word_at(header) == 0xfd2fb528 || memcmp(header, "\x1f\x8b", 2) == 0);
        return fail_at(error, 0, "this is not a Mono heap-prof file: %s",
                       compressed ? "it is compressed, so unpack it first"
                                  : "it lacks the signature");
    }
    if (size < sizeof header)
        return fail_at(error, size, "the file ends inside its header");
    return check_version(header, 0, error);
}

bool heapprof_open(heapprof_file *self, const char *path, yprof_error *error)
{
    struct stat status;
    *self = (heapprof_file){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (self->fd < 0 || fstat(self->fd, &status) != 0)
        return yprof_fail(error, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return yprof_fail(error, "%s", strerror(EISDIR));
    if (!S_ISREG(status.st_mode))
        return yprof_fail(
            error, "a heap-prof file is read from its end, so save it as a regular file first");
    self->records_end = (uint64_t)status.st_size;
    return check_header(self, error) && find_tables(self, error);
}

void heapprof_close(heapprof_file *self)
{
    if (self->fd >= 0)
        close(self->fd);
    YPROF_RELEASE(&self->types);
    YPROF_RELEASE(&self->methods);
    YPROF_RELEASE(&self->backtraces);
    YPROF_RELEASE(&self->contexts);
    YPROF_RELEASE(&self->timeline);
    free(self->text);
}
