#include "symbols/perf_map.h"

#include <ctype.h>
#include <search.h>

void perf_map_open(perf_map *self, int64_t pid, uint64_t since)
{
    *self = (perf_map){.round = 1};
    perf_map_file_open(&self->file, pid, since);
}

void perf_map_close(perf_map *self)
{
    perf_map_file_close(&self->file);
    tdestroy(self->tree, free);
    YPROF_RELEASE(&self->replaced);
}

/* No two entries of the tree overlap, so those that do overlap a key are equal to it. */
static int by_address(const void *left, const void *right)
{
    const map_entry *a = left;
    const map_entry *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static map_entry *find_overlap(const perf_map *self, const map_entry *range)
{
    map_entry *const *found = tfind(range, &self->tree, by_address);
    return found ? *found : NULL;
}

map_entry *perf_map_find(const perf_map *self, uint64_t address)
{
    return find_overlap(self, &(map_entry){address, address + 1});
}

static void insert(perf_map *self, const map_entry *model, uint64_t start, uint64_t end,
                   const char *name)
{
    if (start >= end)
        return;
    const size_t size = strlen(name) + 1;
    map_entry *entry = yprof_zeroed(1, sizeof *entry + size);
    *entry = *model;
    entry->start = start;
    entry->end = end;
    memcpy(entry->name, name, size);
    if (!tsearch(entry, &self->tree, by_address))
        free(entry);
}

/* What is left of the old code stays, so that the next line to land there is known to replace it.
 */
static void make_room(perf_map *self, map_entry *added, const char *name)
{
    for (map_entry *old = find_overlap(self, added); old; old = find_overlap(self, added)) {
        const bool differs = strcmp(old->name, name) != 0;
        added->replaced_in =
            YPROF_MAX(added->replaced_in, differs ? self->round : old->replaced_in);
        if (old->location && differs) {
            YPROF_PUSH(&self->replaced, {old->location - 1, old->has_own_location});
        } else if (old->location) {
            added->location = old->location;
            added->has_own_location = old->has_own_location;
        }
        tdelete(old, &self->tree, by_address);
        insert(self, old, old->start, added->start, old->name);
        insert(self, old, added->end, old->end, old->name);
        free(old);
    }
}

static bool read_number(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, text, 16);
    const size_t spaces = strspn(*text, " ");
    *text += spaces;
    return spaces > 0;
}

/* START SIZE NAME, with both numbers in hexadecimal. */
static void take_line(void *context, char *line)
{
    perf_map *self = context;
    map_entry added = {.line = self->lines};
    uint64_t size = 0;
    if (!read_number(&line, &added.start))
        return;
    /* Only the JVM writes its sizes in full, and it writes all of its map at once. */
    const bool is_dump = strncmp(line, "0x00000000", strlen("0x00000000")) == 0;
    if (!read_number(&line, &size) || !*line || !size ||
        __builtin_add_overflow(added.start, size, &added.end))
        return;
    self->file.is_dump = is_dump;
    self->lines++;
    make_room(self, &added, line);
    insert(self, &added, added.start, added.end, line);
}

void perf_map_read(perf_map *self)
{
    perf_map_file_read(&self->file, take_line, self);
}
