/* Reads a process's mappings, and finds yprof's own among them. */
#include <elf.h>
#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "protocol/shared_layout.h"
#include "snapshot/view.h"

/* To be freed; or NULL with errno. */
static char *read_whole(int file)
{
    enum { STEP = 16384 };
    YPROF_ARRAY(char) text = {0};
    ssize_t got = 0;
    do {
        text.count += (size_t)got;
        YPROF_RESERVE(&text, text.count + STEP + 1);
    } while ((got = read(file, text.items + text.count, STEP)) > 0);
    text.items[text.count] = '\0';
    if (got < 0)
        YPROF_RELEASE(&text);
    return text.items;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   NAME" */
static process_mapping parse_line(char *at)
{
    process_mapping found = {.start = strtoull(at, &at, 16)};
    found.end = strtoull(at + 1, &at, 16);
    found.readable = at[1] == 'r';
    found.writable = at[2] == 'w';
    found.executable = at[3] == 'x';
    found.shared = at[4] == 's';
    found.offset = strtoull(at + strlen(" rwxp"), &at, 16);
    const unsigned long device_major = strtoul(at, &at, 16);
    const unsigned long device_minor = strtoul(at + 1, &at, 16);
    found.device = makedev(device_major, device_minor);
    found.inode = strtoull(at, &at, 10);
    found.name = at + strspn(at, " ");
    return found;
}

bool process_read_mappings(stopped_process *self)
{
    const int file = process_open(self, "maps");
    if (file < 0)
        return false;
    self->mapping_names = read_whole(file);
    close(file);
    if (!self->mapping_names)
        return false;
    for (char *line = self->mapping_names, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        const process_mapping found = parse_line(line);
        if (found.start < INT64_MAX) /* [vsyscall] is the kernel's */
            YPROF_PUSH(&self->mappings, found);
    }
    errno = ESRCH;
    return self->mappings.count;
}

static bool is_file_named(const process_mapping *mapping, const char *wanted)
{
    const char *slash = strrchr(mapping->name, '/');
    const size_t length = strlen(wanted);
    return slash && strncmp(slash + 1, wanted, length) == 0 &&
           (!slash[1 + length] || strcmp(slash + 1 + length, " (deleted)") == 0);
}

static void add_own(stopped_process *self, uint64_t start, uint64_t size)
{
    if (size && size < INT64_MAX && process_mapping_at(self, start))
        YPROF_PUSH(&self->own, {start, (start + size + self->page_size - 1) & -self->page_size});
}

/* Its zeroed data has no name in the mappings, and may have merged with the program's memory. */
static void add_library(stopped_process *self, uint64_t start)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[32];
    } head;
    if (!process_read(self, start, &head, sizeof head) || head.file.e_phoff != sizeof head.file ||
        memcmp(head.file.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    for (size_t i = 0; i < YPROF_MIN(head.file.e_phnum, YPROF_COUNT(head.segments)); i++)
        if (head.segments[i].p_type == PT_LOAD)
            add_own(self, start, head.segments[i].p_vaddr + head.segments[i].p_memsz);
}

static void add_anonymous(stopped_process *self, uint64_t table)
{
    uint64_t count = 0;
    process_read(self, table + offsetof(own_ranges, count), &count, sizeof count);
    count = YPROF_MIN(count, MAX_OWN_RANGES);
    own_range *slots = YPROF_NEW(own_range, count);
    process_read(self, table + offsetof(own_ranges, slots), slots, count * sizeof *slots);
    for (size_t i = 0; i < count; i++)
        add_own(self, slots[i].start, slots[i].size);
    free(slots);
}

void process_find_own(stopped_process *self, uint64_t table, const string_list *libraries)
{
    YPROF_EACH (mapping, &self->mappings) {
        if (mapping->shared && is_file_named(mapping, "memfd:" SHARED_FILE_NAME))
            add_own(self, mapping->start, mapping->end - mapping->start);
        YPROF_EACH (name, libraries)
            if (!mapping->offset && is_file_named(mapping, *name))
                add_library(self, mapping->start);
    }
    add_anonymous(self, table);
    memory_ranges_merge(&self->own);
}
