#include "test_file.h"

#include "support/shell.h"

enum { MAX_SPECIALS = 2000, FILLER_CONTEXTS = 1 << 20 };

static const uint32_t sizes[CONTEXTS] = {SMALL_BYTES, HUGE_BYTES, 100, 200};

static FILE *file;
static uint32_t live[CONTEXTS];
static uint32_t contexts;
static heapprof_special timeline[MAX_SPECIALS];
static uint32_t specials;

void write_word(uint32_t word)
{
    word = htole32(word);
    fwrite(&word, sizeof word, 1, file);
}

static void put_words(const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        write_word(words[i]);
}

#define WORDS(...)                                                                                 \
    put_words((const uint32_t[]){__VA_ARGS__}, YPROF_COUNT(((const uint32_t[]){__VA_ARGS__})))

uint64_t write_offset(void)
{
    return (uint64_t)ftello(file);
}

void write_header(void)
{
    scratch();
    file = fopen("t.heapprof", "wb");
    cr_assert(file);
    memset(live, 0, sizeof live);
    contexts = CONTEXTS;
    specials = 0;
    WORDS(0x57a43068, 0xa1d6ec18, 0x431d9c61, 0xb62747e1, 6);
}

object write_allocation(uint32_t time, uint32_t context)
{
    const object made = {write_offset(), time, context};
    WORDS(time, context);
    live[context % CONTEXTS]++;
    return made;
}

/* The record's number has the byte order of another machine. */
static void begin_special(uint32_t time, special_kind kind, uint32_t size)
{
    cr_assert(specials < MAX_SPECIALS);
    timeline[specials++] = (heapprof_special){time, kind, size, (uint32_t)write_offset()};
    WORDS(time | SPECIAL_BIT, kind, __builtin_bswap32(specials));
}

void write_collection(uint32_t time, const object *freed, size_t count)
{
    begin_special(time, SPECIAL_GC, 0);
    for (size_t i = 0; i < count; i++) {
        WORDS((uint32_t)freed[i].offset, 0, freed[i].time, freed[i].context);
        live[freed[i].context % CONTEXTS]--;
    }
    WORDS(0, 0, 0, 0);
}

void write_resize(uint32_t time, uint64_t size)
{
    begin_special(time, SPECIAL_RESIZE, (uint32_t)size);
    write_word((uint32_t)size);
}

static void put_checkpoint(uint32_t time, uint32_t listed)
{
    begin_special(time, SPECIAL_CHECKPOINT, 0);
    WORDS(listed, CONTEXTS);
    put_words(live, CONTEXTS);
    fseeko(file, (off_t)(listed - CONTEXTS) * 4, SEEK_CUR);
    for (size_t i = 0; i < CONTEXTS; i++)
        write_word(live[i] * sizes[i]);
}

void write_checkpoint(uint32_t time)
{
    put_checkpoint(time, CONTEXTS);
}

void write_filler(uint32_t time, uint64_t offset)
{
    contexts = FILLER_CONTEXTS;
    while (write_offset() < offset) {
        const uint64_t listed = (offset - write_offset() - 20) / 4 - CONTEXTS;
        put_checkpoint(time, listed > contexts ? contexts - 100 : (uint32_t)listed);
    }
    assert_int(write_offset(), offset);
}

static void put_names(const char *const *names, uint32_t count)
{
    write_word(count);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%c%s", (char)strlen(names[i]), names[i]);
}

uint64_t write_tables(void)
{
    write_word(END_MARK);
    const uint64_t tables = write_offset();
    WORDS(0x602937e4, 0x1289313e, 0x76c893aa, 0x11956af4, 6);
    put_names((const char *const[]){"Small", "Huge", "Twin", "Twin"}, CONTEXTS);
    put_names((const char *const[]){"A:Main ()", "A:Make ()"}, 2);
    WORDS(2, /* backtraces */ 2, 1, 0, 0, 0, 0, /**/ 0, 0, 0, 0, 0, 0);
    write_word(contexts);
    for (uint32_t i = 0; i < CONTEXTS; i++)
        WORDS(i, sizes[i], i == OTHER_TWIN);
    fseeko(file, (off_t)(contexts - CONTEXTS) * 12, SEEK_CUR);
    write_word(specials);
    for (size_t i = 0; i < specials; i++)
        WORDS(timeline[i].time, timeline[i].kind, timeline[i].size, 0, timeline[i].offset, 0);
    WORDS(CONTEXTS, /* maxima */ 48, 0, 0xc0000000, UINT32_MAX, 100, 0, 200, 0);
    WORDS((uint32_t)(tables - 4) + 4, 0);
    close_file();
    return tables;
}

void close_file(void)
{
    cr_assert(fclose(file) == 0);
}

void patch_file(uint64_t offset, uint32_t word)
{
    file = fopen("t.heapprof", "r+b");
    cr_assert(file && fseeko(file, (off_t)offset, SEEK_SET) == 0);
    write_word(word);
    close_file();
}

void read_whole(const heapprof_visitor *visitor)
{
    heapprof_file opened;
    heapprof_reader reader;
    yprof_error error;
    cr_assert(heapprof_open(&opened, "t.heapprof", &error), "%s", error.text);
    cr_assert(heapprof_start(&reader, &opened, 0, INT64_MAX, &error), "%s", error.text);
    while (!reader.stop)
        cr_assert(heapprof_step(&reader, visitor, &error), "%s", error.text);
    assert_int(reader.stop, STOP_END);
    heapprof_finish(&reader);
    heapprof_close(&opened);
}
