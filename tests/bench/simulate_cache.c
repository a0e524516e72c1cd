/* simulate_cache PLUGIN FILE BLOCKS SECONDS COMMITS: writes the store of a cache of BLOCKS blocks,
 * of which three random ones are replaced each millisecond, without waiting for the clock. It makes
 * COMMITS commits a second, and one whenever a recording would commit early. */
#include <stdio.h>

#include "heap/heap.h"
#include "plugins/open_store.h"
#include "support/random.h"

enum { MILLISECOND = 1000000, EACH_MILLISECOND = 3, BLOCK_SPACING = 32, STACKS = 16 };

typedef struct simulation {
    recorder *recorder;
    yprof_heap *heap;
    uint64_t seed;
    int64_t time;
} simulation;

static void add_event(simulation *self, yprof_heap_verb verb, uint64_t block)
{
    self->time += 30 + (int64_t)random_below(&self->seed, 200);
    heap_apply(self->heap,
               &(yprof_heap_event){.time = self->time,
                                   .key = block * BLOCK_SPACING,
                                   .bytes = 16,
                                   .verb = verb,
                                   .stack = 1 + (uint32_t)(block * STACKS >> 23) % STACKS},
               1);
}

static void run(simulation *self, uint64_t blocks, int64_t seconds, int64_t commits)
{
    for (uint64_t block = 0; block < blocks; block++)
        add_event(self, YPROF_ALLOCATED, block);
    for (int64_t tick = 1; blocks > 0 && tick <= seconds * 1000; tick++) {
        self->time += MILLISECOND + (int64_t)random_below(&self->seed, 20000);
        for (int i = 0; i < EACH_MILLISECOND; i++) {
            const uint64_t block = random_below(&self->seed, blocks);
            add_event(self, YPROF_FREED, block);
            add_event(self, YPROF_ALLOCATED, block);
        }
        if ((commits > 0 && tick % (1000 / commits) == 0) || recorder_commit_due(self->recorder))
            recorder_commit(self->recorder, self->time, false);
    }
}

static bool simulate(store target, char **numbers, yprof_error *error)
{
    simulation self = {recorder_open(target, "cache", 0)};
    const uint32_t image = recorder_begin_image(self.recorder, 100, 1, "cache", 0);
    recorder_add_thread(self.recorder, image, 100);
    yprof_names *names = recorder_names(self.recorder);
    for (uint64_t stack = 1; stack <= STACKS; stack++)
        names_child(names, 0, names_add_location(names, "cache", stack));
    self.heap = heap_declare(self.recorder, &(yprof_heap_info){"malloc", YPROF_HEAP_DEFAULT});
    run(&self, strtoull(numbers[0], NULL, 10), strtoll(numbers[1], NULL, 10),
        strtoll(numbers[2], NULL, 10));
    recorder_end_image(self.recorder, image, self.time, IMAGE_EXITED, 0);
    const bool ok = recorder_finish(self.recorder, self.time, error);
    recorder_close(self.recorder);
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    yprof_error error;
    instance *keeper = instance_new(argv[1], ROLE_STORE, "the store", &error);
    const bool ok = keeper && instance_set(keeper, "path", argv[2], &error) &&
                    instance_set(keeper, "overwrite", "true", &error) &&
                    instance_set(keeper, "sync", "false", &error) &&
                    instance_open(keeper, NULL, &error) &&
                    INSTANCE_CALL(keeper, keeper->plugin.store.create, &error) &&
                    simulate(store_of(keeper), argv + 3, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.text);
    instance_free(keeper);
    return !ok;
}
