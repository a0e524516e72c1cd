/* Bad input gets a message with the offset and the cause, and leaves no store that looks whole. */
#include "support/shell.h"
#include "test_file.h"

static void assert_refused(const char *arguments, const char *cause)
{
    const outcome import = shell("timeout 20 yprof import -q --force -o t.yprof %s", arguments);
    assert_contains(import.err, cause);
    assert_int(import.status, 2);
    cr_assert_str_neq(shell("yprof query t.yprof 'trace:info().complete'").out, "true\n");
}

Test(heapprof, other_files_are_refused)
{
    shell_ok(": >empty; echo 'some other format' >text; gzip <text >packed; mkfifo pipe");
    assert_refused("empty", "empty: offset 0: the file is empty");
    assert_refused("text", "offset 0: this is not a Mono heap-prof file");
    assert_refused("packed", "unpack it first");
    assert_refused("pipe", "regular file");
    assert_refused(".", "Is a directory");
    assert_refused("absent", "absent: No such file");
    shell_ok(
        "head -c 18 $SOURCE/tests/heapprof/recordings/small.heapprof >short && test ! -e t.yprof");
    assert_refused("short", "offset 18: the file ends inside its header");
}

/* Its records are at 20 (an allocation of each context), 52 (a checkpoint) and 104 (a collection).
 */
static uint64_t write_sample(bool with_tables)
{
    write_header();
    const object first = write_allocation(1, SMALL);
    for (uint32_t context = 1; context < CONTEXTS; context++)
        write_allocation(1, context);
    write_checkpoint(1);
    write_collection(2, &first, 1);
    if (with_tables)
        return write_tables();
    close_file();
    return 0;
}

typedef struct fault {
    uint64_t offset;
    uint32_t word;
    const char *cause;
} fault;

static void assert_found(bool with_tables, uint64_t base, fault made)
{
    write_sample(with_tables);
    const unsigned long long offset = base + made.offset;
    patch_file(offset, made.word);
    char cause[200];
    snprintf(cause, sizeof cause, "offset %llu: %s", offset, made.cause);
    assert_refused("t.heapprof", cause);
}

Test(heapprof, damaged_records_are_refused)
{
    static const fault faults[] = {
        {16, 4, "this is heap-prof format version 4; yprof reads version 6"},
        {32, 4000000000, "there is no context 4000000000"},
        {56, 3, "a record has the unknown kind 3"},
        {64, INT32_MAX, "a checkpoint has 2147483647 contexts"},
        {116, 104, "a collection frees an object at offset 104"},
        {128, 77, "there is no context 77"},
    };
    for (size_t i = 0; i < 2 * YPROF_COUNT(faults); i++)
        assert_found(i % 2, 0, faults[i / 2]);
    assert_found(true, 0, (fault){28, END_MARK, "an end mark comes before the end"});

    write_header();
    const object twice = write_allocation(1, SMALL);
    write_collection(2, (object[]){twice, twice}, 2);
    write_allocation(3, SMALL);
    write_tables();
    assert_refused("t.heapprof", "offset 28: a collection frees objects that are not live");
    assert_refused("--from 2ms t.heapprof",
                   "offset 28: a collection frees objects that are not live");
}

Test(heapprof, damaged_tables_are_refused)
{
    static const fault faults[] = {
        {16, 7, "this is heap-prof format version 7"},
        {20, UINT32_MAX, "4294967295 types cannot fit"},
        {24, UINT32_MAX, "a name runs past the end"},
        {45, 1000000, "1000000 methods cannot fit"},
        {69, 1000000, "1000000 backtraces cannot fit"},
        {73, 6, "a backtrace has 6 methods"},
        {77, 2, "there is no method 2"},
        {121, INT32_MAX, "2147483647 contexts cannot fit"},
        {125, 4, "there is no type 4"},
        {133, 2, "there is no backtrace 2"},
        {173, 1000000, "1000000 timeline entries cannot fit"},
        {181, 9, "a timeline entry has the unknown kind 9"},
        {225, 3, "there are 3 maxima for 4 types"},
    };
    const uint64_t tables = write_sample(true);
    for (size_t i = 0; i < YPROF_COUNT(faults); i++)
        assert_found(true, tables, faults[i]);
    write_sample(true);
    patch_file(tables + 193, 28);
    assert_refused("--from 2ms t.heapprof", "offset 28: the timeline has a checkpoint here");
}

Test(heapprof, a_window_must_lie_in_the_recording)
{
    write_sample(true);
    assert_refused("--from 3ms t.heapprof", "the recording ends before 3.00 ms");
    assert_refused("--from 2ms --to 1ms t.heapprof", "no later than");
}
