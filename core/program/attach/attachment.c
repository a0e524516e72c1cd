#include "program/attach/attachment.h"

#include <poll.h>

#include "base/log.h"
#include "program/attach/attach.h"

static void serve(void *context)
{
    process_tree *tree = context;
    if (!process_tree_drain(tree))
        ppoll(&(struct pollfd){tree->events, POLLIN}, 1, &(struct timespec){.tv_nsec = 100000},
              NULL);
}

/* Reports learn from this table that older blocks are missing. */
static bool record_attachment(const process_tree *tree, yprof_error *error)
{
    static const yprof_column columns[] = {{"time", YPROF_INT, YPROF_UNIT_TIME},
                                           {"pid", YPROF_INT}};
    yprof_table *table = recorder_table(tree->images->host->recorder, "attachments", columns,
                                        YPROF_COUNT(columns), error);
    if (table)
        table_append(table, (yprof_cell[]){rings_now(tree->images->rings).time, tree->attached}, 1);
    return table;
}

bool attachment_start(process_tree *tree, const char *session, yprof_error *error)
{
    const pid_t pid = tree->attached;
    if (!attach_load(&(attach_setup){pid, tree->environment, session, {serve, tree}}, error))
        return false;
    process_tree_drain(tree);
    const program_outcome *outcome = tree->images->outcome;
    if (outcome->failed)
        return yprof_fail(error, "%s", outcome->cause.text);
    if (!yprof_map_get(&tree->watched, pid))
        return yprof_fail(error, "it ended, or began to run another program");
    if (!attach_switch_hooks(pid, images_hook_state(tree->images, pid), true, error))
        return false;
    process_tree_begin_watch(tree);
    tree->pid_scan.attached = true;
    return record_attachment(tree, error);
}

/* Returns whether there was any that is not in `done`. */
static bool detach_new_images(const process_tree *tree, yprof_map *done)
{
    const size_t before = done->count;
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&tree->watched, at));) {
        const pid_t pid = (pid_t)at->key;
        const uint64_t state = images_hook_state(tree->images, pid);
        yprof_error error;
        if (state && !(*yprof_map_slot(done, state ^ at->key << 40))++ &&
            !attach_switch_hooks(pid, state, false, &error) &&
            !procfs_has_ended(procfs_living_thread(pid)))
            log_message("process %d keeps its hooks, which pass all calls on: %s", pid, error.text);
    }
    return done->count != before;
}

/* A process may have forked just before, and its child has the hooks too. */
void attachment_end(process_tree *tree)
{
    enum { MAX_ROUNDS = 10, MILLISECONDS_TO_JOIN = 5, STEPS_TO_JOIN = 4 };
    process_tree_end_watch(tree);
    yprof_map done = {0};
    for (int round = 0; round < MAX_ROUNDS && detach_new_images(tree, &done); round++)
        for (int step = 0; step < STEPS_TO_JOIN; step++) {
            poll(&(struct pollfd){tree->events, POLLIN}, 1, MILLISECONDS_TO_JOIN);
            process_tree_drain(tree);
        }
    yprof_map_release(&done);
}
