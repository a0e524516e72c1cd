/* Notes come from the program, and may hold anything. */
#include "support/random.h"
#include "support/shell.h"
#include "symbols/address_space.h"
#include "symbols/elf_file.h"

#include <time.h>
#include <unistd.h>

enum { START = 0x400000, SIZE = 0x10000 };

typedef struct full_note {
    module_note module;
    char path[256];
} full_note;

static yprof_names *names;
static resolver *symbols;
static address_space space;

static void open_space(void)
{
    scratch();
    unsetenv("DEBUGINFOD_URLS");
    names = names_new();
    symbols = resolver_new(names, &(resolver_options){0});
    address_space_open(&space, symbols, getpid());
}

static void close_space(void)
{
    address_space_close(&space);
    resolver_free(symbols);
    names_free(names);
}

TestSuite(notes, .init = open_space, .fini = close_space, .timeout = 120);

static full_note note_for(const char *path, uint64_t start)
{
    full_note note = {{NOTE_MODULE, start, start + SIZE, .bias = start}};
    snprintf(note.path, sizeof note.path, "%s", path);
    struct stat status;
    if (stat(path, &status) == 0)
        note.module.identity.stamp = file_stamp_of(&status);
    return note;
}

static void map_file(const char *path, uint64_t start)
{
    const full_note note = note_for(path, start);
    cr_assert(address_space_note(&space, &note, sizeof note));
}

static const char *name_at(uint64_t address)
{
    const uint32_t place = address_space_location(&space, address + 1);
    resolver_collect(symbols, RESOLVER_FOREVER);
    yprof_frame frame;
    names_frames(names, place, &frame, 1);
    return frame.function;
}

Test(notes, a_module_takes_the_place_of_those_it_overlaps)
{
    map_file("one", START);
    map_file("two", START + SIZE);
    map_file("three", START + 2 * SIZE);
    cr_assert_str_eq(name_at(START + 0x10), "one+0x10");
    cr_assert_str_eq(name_at(START + SIZE), "two+0x0");
    map_file("four", START + 0x100);
    cr_assert_str_eq(name_at(START + 0x10), "[unknown]");
    cr_assert_str_eq(name_at(START + SIZE), "four+0xff00");
    cr_assert_str_eq(name_at(START + 2 * SIZE), "three+0x0");
}

Test(notes, images_share_the_locations_of_a_file)
{
    address_space other;
    address_space_open(&other, symbols, getpid());
    const full_note note = note_for("one", START + SIZE);
    cr_assert(address_space_note(&other, &note, sizeof note));
    map_file("one", START);
    assert_int(address_space_location(&other, START + SIZE + 9),
               address_space_location(&space, START + 9));
    address_space_close(&other);
}

/* The builds differ only in a name, and the note is the same for both. */
Test(notes, builds_that_take_turns_within_one_tick)
{
    shell_ok("for name in one two; do echo \"int $name(void) { return 1; }\" | "
             "cc -xc - -shared -Wl,--build-id=none -o $name; done; touch -d @1 one two; "
             "cp -p one app");
    const uint64_t code = (uint64_t)shell_int("echo $((0x$(nm one | awk '/ one$/ {print $1}')))");
    full_note note = note_for("app", START);
    note.module.identity.changed = (uint64_t)(time(NULL) + 600) * 1000000000;
    cr_assert(address_space_note(&space, &note, sizeof note));
    cr_assert_str_eq(name_at(START + code), "one");
    shell_ok("cp -p two app");
    cr_assert(address_space_note(&space, &note, sizeof note));
    cr_assert_str_eq(name_at(START + code), "two");
}

Test(notes, paths_to_what_is_no_module)
{
    shell_ok("mkfifo pipe && mkdir folder && : > empty && head -c 200 /bin/sh > cut");
    static const char *const paths[] = {"pipe", "folder", "empty", "cut", "missing"};
    for (size_t i = 0; i < YPROF_COUNT(paths); i++) {
        map_file(paths[i], START);
        assert_contains(name_at(START + 0x1100), "+0x1100");
    }
}

Test(notes, a_mapped_file_may_shrink_while_it_is_read)
{
    shell_ok("cp /bin/sh large && truncate -s 20M large && echo >> large");
    elf_file file = elf_file_open("large", NULL);
    elf_file_finish_open(&file, true);
    size_t size = 0;
    const volatile char *bytes = elf_rawfile(file.elf, &size);
    assert_int(bytes[size - 1], '\n');
    cr_assert_not(elf_file_rewritten(&file));
    shell_ok(": > large");
    assert_int(bytes[size - 1], 0);
    cr_assert(elf_file_rewritten(&file));
    elf_file_close(&file);
}

Test(notes, malformed)
{
    full_note note = note_for("one", START);
    for (size_t size = 0; size <= sizeof note.module + strlen(note.path); size++)
        cr_assert_not(address_space_note(&space, &note, size));
    note.module.identity.build_id_size = BUILD_ID_MAX + 1;
    cr_assert_not(address_space_note(&space, &note, sizeof note));
}

Test(notes, corrupted)
{
    uint64_t seed = 1;
    int taken = 0;
    for (int round = 0; round < 20000; round++) {
        full_note note = note_for("/bin/sh", START + random_below(&seed, 64) * 0x1000);
        note.module.kind = NOTE_MODULE + random_below(&seed, NOTE_CALL);
        const size_t size = note.module.kind == NOTE_CALL
                                ? sizeof(call_note)
                                : sizeof note.module + 8 + random_below(&seed, 32);
        for (uint64_t hits = random_below(&seed, 4); hits > 0; hits--)
            ((uint8_t *)&note)[random_below(&seed, sizeof note.module + 1)] =
                (uint8_t)random_bits(&seed);
        /* A changed path could name any file. */
        note.path[0] = round % 3 ? '/' : 'x';
        taken += address_space_note(&space, &note, size);
        const uint32_t place = address_space_location(&space, note.module.start + round % SIZE);
        const uint32_t stack =
            address_space_finish(&space, address_space_child(&space, names, 0, place));
        cr_assert_lt(names->nodes.items[stack].location, names->locations.count);
    }
    resolver_collect(symbols, RESOLVER_FOREVER);
    cr_assert(taken > 10000 && taken < 20000, "%d", taken);
}

Test(notes, damaged_debug_info)
{
    shell_ok("cp \"$PROGRAMS/stacks_qualified\" app");
    const uint64_t code =
        (uint64_t)shell_int("echo $((0x$(nm app | awk '/open_doors/ {print $1}')))");
    map_file("app", START);
    cr_assert_str_eq(name_at(START + code), "shop::open_doors");
    uint64_t seed = 1;
    const long size = shell_int("stat -c %%s app");
    for (uint64_t round = 1; round <= 200; round++) {
        FILE *file = fopen("app", "r+b");
        for (int hits = 0; hits < 8; hits++) {
            fseek(file, random_below(&seed, size), SEEK_SET);
            fputc((uint8_t)random_bits(&seed), file);
        }
        fclose(file);
        /* Another name makes it another module. */
        char *path = yprof_format("app%d", (int)round);
        cr_assert(link("app", path) == 0);
        map_file(path, START);
        free(path);
        for (uint64_t offset = 0; offset < 128; offset += 8)
            cr_assert_str_not_empty(name_at(START + code + offset));
    }
}
