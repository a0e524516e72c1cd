/* The lmdb plugin through its callbacks: readers beside a writer, its room, and damaged files. */
#include "support/shell.h"

#include <endian.h>
#include <fcntl.h>
#include <lmdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugins/instance.h"
#include "support/random.h"

TestSuite(lmdb, .timeout = 240);

enum { OLD_STREAM = 1, HOT_STREAM = 2, HOT_STREAMS = 8, MAX_CHUNK = 40000 };

static __thread yprof_error error;

#define CALL(lmdb, name, ...) (lmdb)->plugin.store.name((lmdb)->state, ##__VA_ARGS__, &error)
#define MUST(call) ((call) ? (void)0 : fail_call(#call))

static void fail_call(const char *call)
{
    cr_assert_fail("%s: %s", call, error.text);
}

static instance *open_plugin(const char *path, const char *max_size)
{
    scratch();
    instance *lmdb = instance_new(BUILD_DIR "/lib/yprof/lmdb.so", ROLE_STORE, "lmdb", &error);
    MUST(lmdb && instance_set(lmdb, "path", path, &error) &&
         instance_set(lmdb, "sync", "false", &error) &&
         (!max_size || instance_set(lmdb, "max_size", max_size, &error)) &&
         instance_open(lmdb, NULL, &error));
    return lmdb;
}

static instance *create(const char *max_size)
{
    instance *lmdb = open_plugin("a.yprof", max_size);
    MUST(CALL(lmdb, create));
    return lmdb;
}

static off_t file_size(void)
{
    struct stat status;
    cr_assert(stat("a.yprof", &status) == 0);
    return status.st_size;
}

/* A chunk is one number, repeated. Its size follows from that number. */
static yprof_chunk make_chunk(yprof_key key, uint64_t number, size_t max_size)
{
    static __thread uint64_t words[MAX_CHUNK / 8];
    const size_t count = 1 + number * 7919 % (max_size / 8);
    for (size_t i = 0; i < count; i++)
        words[i] = number;
    return (yprof_chunk){key, words, count * 8};
}

static void put(instance *lmdb, yprof_key key, uint64_t number, size_t max_size)
{
    const yprof_chunk chunk = make_chunk(key, number, max_size);
    MUST(CALL(lmdb, put, &chunk));
}

static void put_old_chunks(instance *lmdb, uint64_t count, size_t max_size)
{
    for (uint64_t index = 0; index < count; index++)
        put(lmdb, (yprof_key){OLD_STREAM, index}, index, max_size);
}

/* Replaces the one chunk of each hot stream. */
static void commit_round(instance *lmdb, uint64_t round)
{
    for (uint64_t i = 0; i < HOT_STREAMS; i++)
        put(lmdb, (yprof_key){HOT_STREAM + i}, round, 12000);
    MUST(CALL(lmdb, commit));
}

static void commit_rounds(instance *lmdb, uint64_t count)
{
    for (uint64_t round = 0; round < count; round++)
        commit_round(lmdb, 1000 + round);
}

typedef struct reader {
    instance *lmdb;
    void *snapshot;
} reader;

static reader open_reader(const char *path)
{
    instance *lmdb = open_plugin(path, NULL);
    void *snapshot = CALL(lmdb, snapshot);
    MUST(snapshot);
    return (reader){lmdb, snapshot};
}

static void close_reader(reader self)
{
    self.lmdb->plugin.store.release(self.snapshot);
    instance_free(self.lmdb);
}

static bool try_get(reader self, yprof_chunk *chunk)
{
    return self.lmdb->plugin.store.get(self.snapshot, chunk, &error);
}

static uint64_t number_at(reader self, yprof_key key, size_t max_size)
{
    yprof_chunk chunk = {key};
    uint64_t number = 0;
    MUST(try_get(self, &chunk) && chunk.size >= sizeof number);
    memcpy(&number, chunk.data, sizeof number);
    const yprof_chunk right = make_chunk(key, number, max_size);
    MUST(chunk.size == right.size && memcmp(chunk.data, right.data, chunk.size) == 0);
    return number;
}

static void check_old_chunks(reader self, uint64_t count, uint64_t step, size_t max_size)
{
    for (uint64_t index = 0; index < count; index += step)
        MUST(number_at(self, (yprof_key){OLD_STREAM, index}, max_size) == index);
}

/* Checks that all hot chunks are of one commit. */
static uint64_t round_of(reader self)
{
    const uint64_t round = number_at(self, (yprof_key){HOT_STREAM}, 12000);
    for (uint64_t i = 1; i < HOT_STREAMS; i++)
        MUST(number_at(self, (yprof_key){HOT_STREAM + i}, 12000) == round);
    return round;
}

/* ---- Beside a writer that never pauses ---- */

enum { MANY = 200000, SMALL = 64 };

static atomic_bool writing = true;
static atomic_ullong last_round;

static void read_while_written(void)
{
    while (!last_round)
        sched_yield();
    for (int turn = 0; turn < 100; turn++) {
        const uint64_t before = last_round;
        const reader self = open_reader("a.yprof");
        const uint64_t round = round_of(self);
        cr_assert_geq(round, before);
        check_old_chunks(self, MANY, turn ? 997 : 7, SMALL);
        while (last_round < round + 5)
            sched_yield();
        cr_assert_eq(round_of(self), round);
        close_reader(self);
    }
    writing = false;
}

static void *write_rounds(void *lmdb)
{
    put_old_chunks(lmdb, MANY, SMALL);
    for (; writing; last_round++)
        commit_round(lmdb, last_round + 1);
    return NULL;
}

Test(lmdb, is_read_whole_while_it_is_written_however_many_chunks_it_has)
{
    instance *lmdb = create(NULL);
    pthread_t thread;
    cr_assert(pthread_create(&thread, NULL, write_rounds, lmdb) == 0);
    read_while_written();
    pthread_join(thread, NULL);
    instance_free(lmdb);
}

static void put_directly(MDB_txn *transaction, yprof_chunk chunk)
{
    MDB_dbi database = 0;
    uint64_t sorted[] = {htobe64(chunk.key.stream), htobe64(chunk.key.index)};
    MUST(mdb_dbi_open(transaction, NULL, 0, &database) == 0 &&
         mdb_put(transaction, database, &(MDB_val){sizeof sorted, sorted},
                 &(MDB_val){chunk.size, (void *)chunk.data}, 0) == 0);
}

/* As yprof 0.1.0 does: no lock file, and a flock on the store. */
static void *write_rounds_without_pins(void *unused)
{
    MDB_env *environment = NULL;
    int fd = -1;
    MUST(mdb_env_create(&environment) == 0 && mdb_env_set_mapsize(environment, 1U << 30) == 0 &&
         mdb_env_open(environment, "a.yprof", MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0600) == 0 &&
         mdb_env_get_fd(environment, &fd) == 0 && flock(fd, LOCK_EX) == 0);
    for (uint64_t old = 0; writing; last_round++) {
        MDB_txn *transaction = NULL;
        MUST(mdb_txn_begin(environment, NULL, 0, &transaction) == 0);
        for (; old < MANY + 100 * last_round; old++)
            put_directly(transaction, make_chunk((yprof_key){OLD_STREAM, old}, old, SMALL));
        for (uint64_t i = 0; i < HOT_STREAMS; i++)
            put_directly(transaction,
                         make_chunk((yprof_key){HOT_STREAM + i}, last_round + 1, 12000));
        MUST(mdb_txn_commit(transaction) == 0);
        usleep(500);
    }
    mdb_env_close(environment);
    return unused;
}

Test(lmdb, is_read_whole_while_the_first_release_writes_it)
{
    scratch();
    pthread_t thread;
    cr_assert(pthread_create(&thread, NULL, write_rounds_without_pins, NULL) == 0);
    read_while_written();
    pthread_join(thread, NULL);
}

/* ---- Readers that come and go ---- */

Test(lmdb, each_reader_keeps_its_commit_by_any_name_and_past_the_writer)
{
    enum { READERS = 150 };
    static const char *const names[] = {"moved", "hard", "soft"};
    instance *lmdb = create(NULL);
    shell_ok("mv a.yprof moved && ln moved hard && ln -s moved soft");
    reader readers[READERS];
    for (uint64_t i = 0; i < READERS; i++) {
        commit_round(lmdb, i);
        readers[i] = open_reader(names[i % 3]);
        close_reader(open_reader(names[i % 3]));
    }
    for (uint64_t i = 0; i < READERS - 1; i++) {
        commit_rounds(lmdb, 4);
        assert_int(round_of(readers[i]), i);
        close_reader(readers[i]);
    }
    commit_rounds(lmdb, 100);
    instance_free(lmdb);
    assert_int(round_of(readers[READERS - 1]), READERS - 1);
    close_reader(readers[READERS - 1]);
    cr_assert_str_eq(shell_ok("ls -A"), "hard\nmoved\nsoft\n");
}

Test(lmdb, a_removed_chunk_stays_for_earlier_readers_and_its_pages_are_reused)
{
    instance *lmdb = create(NULL);
    put_old_chunks(lmdb, 200, MAX_CHUNK);
    commit_round(lmdb, 1);
    const off_t first_size = file_size();
    const reader earlier = open_reader("a.yprof");
    for (int turn = 0; turn < 10; turn++) {
        for (uint64_t index = 0; index < 200; index++)
            MUST(CALL(lmdb, remove, (yprof_key){OLD_STREAM, index}));
        commit_rounds(lmdb, 3);
        const reader later = open_reader("a.yprof");
        cr_assert(!try_get(later, &(yprof_chunk){{OLD_STREAM, 7}}));
        assert_contains(error.text, "chunk 7 of stream 1 is missing");
        close_reader(later);
        put_old_chunks(lmdb, 200, MAX_CHUNK);
        commit_rounds(lmdb, 1);
        if (turn == 0) {
            check_old_chunks(earlier, 200, 1, MAX_CHUNK);
            close_reader(earlier);
        }
    }
    cr_assert_lt(file_size(), 3 * first_size);
    instance_free(lmdb);
}

Test(lmdb, a_killed_reader_holds_no_pages)
{
    instance *lmdb = create(NULL);
    commit_rounds(lmdb, 100);
    const off_t settled = file_size();
    const pid_t child = fork();
    if (child == 0) {
        open_reader("a.yprof");
        raise(SIGKILL);
    }
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
    commit_rounds(lmdb, 1000);
    cr_assert_lt(file_size(), 2 * settled);
    instance_free(lmdb);
}

Test(lmdb, a_reader_that_stays_open_does_not_fill_the_store)
{
    instance *lmdb = create("20MB");
    commit_round(lmdb, 1);
    const reader stuck = open_reader("a.yprof");
    commit_rounds(lmdb, 2000);
    cr_assert_lt(file_size(), 6000000);
    const reader fresh = open_reader("a.yprof");
    instance_free(lmdb);
    cr_assert(!try_get(stuck, &(yprof_chunk){{HOT_STREAM}}));
    assert_contains(error.text, "the store is sound, so read it again");
    assert_int(round_of(fresh), 2999);
    close_reader(stuck);
    close_reader(fresh);
}

Test(lmdb, a_reader_outlasts_the_last_commits_of_a_store_that_fills_up)
{
    instance *lmdb = create("20MB");
    for (uint64_t index = 0; lmdb->plugin.store.room(lmdb->state) > 1500000; index++) {
        put(lmdb, (yprof_key){OLD_STREAM, index}, index, MAX_CHUNK);
        commit_round(lmdb, 1);
    }
    const reader self = open_reader("a.yprof");
    while (lmdb->plugin.store.room(lmdb->state) > 300000)
        commit_round(lmdb, 2);
    instance_free(lmdb);
    assert_int(round_of(self), 1);
    close_reader(self);
}

/* In kilobytes. */
static int64_t resident_part_of_store(void)
{
    return shell_int("awk '/^[0-9a-f]+-/ { ours = /a.yprof$/ } ours && /^Rss:/ { sum += $2 } "
                     "END { print sum + 0 }' /proc/%d/smaps",
                     getpid());
}

Test(lmdb, neither_opening_nor_a_scan_makes_it_resident)
{
    instance *lmdb = create(NULL);
    put_old_chunks(lmdb, MANY, 512);
    MUST(CALL(lmdb, commit));
    instance_free(lmdb);
    cr_assert_gt(file_size(), 50 << 20);
    const reader self = open_reader("a.yprof");
    check_old_chunks(self, MANY, MANY / 2, 512);
    const int64_t opened = resident_part_of_store();
    cr_assert(opened > 0 && opened < 10 << 10, "%ld KB", opened);
    check_old_chunks(self, MANY, 1, 512);
    cr_assert_lt(resident_part_of_store(), 10 << 10);
    close_reader(self);
}

/* ---- Room ---- */

static uint64_t room(instance *lmdb)
{
    return lmdb->plugin.store.room(lmdb->state);
}

/* Spends all that was promised, again and again, on keys all over the tree. */
static void fill(instance *lmdb, uint64_t seed, size_t max_size)
{
    for (int turn = 0; turn < 3000 && room(lmdb) >= max_size + 2 * (size_t)YPROF_STORE_CALL_COST;
         turn++) {
        uint64_t left = room(lmdb) - YPROF_STORE_CALL_COST;
        while (left >= max_size + YPROF_STORE_CALL_COST) {
            const yprof_key key = {random_below(&seed, 3000), random_below(&seed, 4)};
            const yprof_chunk chunk = make_chunk(key, random_below(&seed, 1000000), max_size);
            const uint64_t action = random_below(&seed, 100);
            MUST(action == 0   ? CALL(lmdb, commit)
                 : action < 20 ? CALL(lmdb, remove, key)
                               : CALL(lmdb, put, &chunk));
            left -= YPROF_STORE_CALL_COST + (action < 20 ? 0 : chunk.size);
        }
        MUST(CALL(lmdb, commit));
    }
}

Test(lmdb, all_that_room_allows_fits)
{
    static const size_t sizes[] = {600, 2000, 4200, MAX_CHUNK};
    for (size_t i = 0; i < 2 * YPROF_COUNT(sizes); i++) {
        const bool by_rlimit = i % 2;
        const off_t limit = 1000000 + 300000 * (off_t)i;
        struct rlimit before;
        getrlimit(RLIMIT_FSIZE, &before);
        char max_size[32];
        snprintf(max_size, sizeof max_size, "%ld", (long)limit);
        instance *lmdb = create(by_rlimit ? NULL : max_size);
        if (by_rlimit)
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)limit, before.rlim_max});
        fill(lmdb, i + 1, sizes[i / 2]);
        setrlimit(RLIMIT_FSIZE, &before);
        instance_free(lmdb);
        cr_assert(file_size() <= limit && file_size() > limit * 85 / 100, "%ld of %ld",
                  (long)file_size(), (long)limit);
        unlink("a.yprof");
    }
}

static int64_t bytes_written(void)
{
    return shell_int("awk '/^wchar/ { print $2 }' /proc/%d/io", getpid());
}

Test(lmdb, a_small_commit_writes_few_pages)
{
    instance *lmdb = create(NULL);
    put_old_chunks(lmdb, 2000, MAX_CHUNK);
    MUST(CALL(lmdb, commit));
    const int64_t before = bytes_written();
    for (uint64_t round = 0; round < 120; round++) {
        put(lmdb, (yprof_key){0, 1}, round, 200);
        put(lmdb, (yprof_key){HOT_STREAM, round}, round, 3000);
        MUST(CALL(lmdb, commit));
    }
    cr_assert_lt(bytes_written() - before, 120 * 6 * getpagesize());
    instance_free(lmdb);
}

/* ---- Damage ---- */

Test(lmdb, no_damage_to_its_pages_crashes_a_reader)
{
    enum { CHUNKS = 400 };
    instance *lmdb = create(NULL);
    put_old_chunks(lmdb, CHUNKS, 2400);
    commit_rounds(lmdb, 2);
    instance_free(lmdb);
    const uint64_t pages = (uint64_t)file_size() / 4096;
    const int fd = open("a.yprof", O_RDWR);
    lmdb = open_plugin("a.yprof", NULL);
    uint64_t seed = 9;
    int refused = 0;
    for (int turn = 0; turn < 2000; turn++) {
        /* Headers, the table of a page's entries, and the entries, which are at its end. */
        const uint64_t within = random_below(&seed, turn % 2 ? 32 : turn % 4 ? 152 : 4094);
        const off_t at = (off_t)(random_below(&seed, turn % 10 ? pages : 4) * 4096 + within);
        const uint16_t noise = (uint16_t)random_bits(&seed);
        uint16_t sound = 0;
        MUST(pread(fd, &sound, 2, at) == 2 && pwrite(fd, &noise, 2, at) == 2);
        const reader self = {lmdb, CALL(lmdb, snapshot)};
        bool ok = self.snapshot;
        for (uint64_t index = 0; self.snapshot && index < CHUNKS; index++)
            ok &= try_get(self, &(yprof_chunk){{OLD_STREAM, index}});
        MUST(ok || strstr(error.text, "damaged") || strstr(error.text, "truncated"));
        refused += !ok;
        if (self.snapshot)
            lmdb->plugin.store.release(self.snapshot);
        MUST(pwrite(fd, &sound, 2, at) == 2);
    }
    cr_assert_gt(refused, 200);
    instance_free(lmdb);
}

/* Where each of the first two pages has these. */
enum { LAST_PAGE_AT = 136, SEAL_AT = 152, SEAL_SIZE = 16 };

static void flip_bit(int fd, off_t page, int bit)
{
    uint8_t byte = 0;
    const off_t at = page * getpagesize() + bit / 8;
    MUST(pread(fd, &byte, 1, at) == 1);
    byte ^= (uint8_t)(1 << bit % 8);
    MUST(pwrite(fd, &byte, 1, at) == 1);
}

Test(lmdb, no_flipped_bit_of_the_header_leads_to_an_earlier_commit)
{
    for (uint64_t commits = 4; commits < 8; commits++) {
        instance *lmdb = create(NULL);
        commit_rounds(lmdb, commits);
        instance_free(lmdb);
        const int fd = open("a.yprof", O_RDWR);
        lmdb = open_plugin("a.yprof", NULL);
        for (int turn = 0; turn < 2 * 8 * (SEAL_AT + SEAL_SIZE); turn++) {
            flip_bit(fd, turn % 2, turn / 2);
            const reader self = {lmdb, CALL(lmdb, snapshot)};
            if (self.snapshot && try_get(self, &(yprof_chunk){{HOT_STREAM}}))
                MUST(number_at(self, (yprof_key){HOT_STREAM}, 12000) == 999 + commits);
            if (self.snapshot)
                lmdb->plugin.store.release(self.snapshot);
            flip_bit(fd, turn % 2, turn / 2);
        }
        instance_free(lmdb);
        MUST(close(fd) == 0 && unlink("a.yprof") == 0);
    }
}

/* It leaves the seal of two commits before, and free pages at the end that were never written. */
Test(lmdb, a_writer_killed_right_after_a_commit_leaves_a_sound_store)
{
    instance *lmdb = create(NULL);
    commit_rounds(lmdb, 2);
    const int fd = open("a.yprof", O_RDWR);
    uint8_t old_seal[SEAL_SIZE];
    MUST(pread(fd, old_seal, SEAL_SIZE, getpagesize() + SEAL_AT) == SEAL_SIZE);
    commit_round(lmdb, 7);
    instance_free(lmdb);
    const uint64_t last_page = (uint64_t)(file_size() / getpagesize()) + 2;
    MUST(pwrite(fd, &last_page, 8, getpagesize() + LAST_PAGE_AT) == 8);

    lmdb = open_plugin("a.yprof", NULL);
    cr_assert(!CALL(lmdb, snapshot));
    assert_contains(error.text, "truncated");
    instance_free(lmdb);

    MUST(pwrite(fd, old_seal, SEAL_SIZE, getpagesize() + SEAL_AT) == SEAL_SIZE && close(fd) == 0);
    const reader self = open_reader("a.yprof");
    assert_int(round_of(self), 7);
    close_reader(self);
}

Test(lmdb, truncation_under_a_reader_is_an_error)
{
    instance *lmdb = create(NULL);
    commit_rounds(lmdb, 2);
    instance_free(lmdb);
    const reader self = open_reader("a.yprof");
    cr_assert(truncate("a.yprof", 0) == 0);
    cr_assert(!try_get(self, &(yprof_chunk){{HOT_STREAM}}));
    assert_contains(error.text, "truncated while it was read");
    close_reader(self);
}

Test(lmdb, truncation_within_a_transaction_is_an_error)
{
    instance *lmdb = create(NULL);
    put_old_chunks(lmdb, 1000, 512);
    MUST(CALL(lmdb, commit));
    put(lmdb, (yprof_key){OLD_STREAM, 999}, 1, 512);
    cr_assert(truncate("a.yprof", 0) == 0);
    const yprof_chunk on_another_page = make_chunk((yprof_key){0}, 1, 512);
    cr_assert(!CALL(lmdb, put, &on_another_page));
    assert_contains(error.text, "a.yprof was truncated while it was written");
    instance_free(lmdb);
    assert_int(file_size(), 0);
}

Test(lmdb, what_is_copied_over_it_is_left_alone)
{
    instance *lmdb = create(NULL);
    commit_rounds(lmdb, 2);
    put(lmdb, (yprof_key){OLD_STREAM}, 1, 512);
    shell_ok("seq 300000 >other && cp other a.yprof");
    cr_assert(!CALL(lmdb, commit));
    assert_contains(error.text, "a.yprof was overwritten while it was written");
    instance_free(lmdb);
    shell_ok("cmp other a.yprof");
}
