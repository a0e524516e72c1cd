/* Finds the player with the earliest time, while times change. Threads that run at once interleave
 * record by record, and there a binary heap would mispredict a branch at each level; this has no
 * branch that depends on a time. */
#ifndef CORE_RINGS_TOURNAMENT_H
#define CORE_RINGS_TOURNAMENT_H

#include <stdint.h>
#include <yprof/support/array.h>

/* The entry of a player that has left. Any other is a time, and the player in the lowest bits. */
#define NO_ENTRY UINT64_MAX

/* Free its `nodes`. */
typedef struct tournament {
    YPROF_ARRAY(uint64_t) nodes; /* from index 1: the lower entry of the node's two children */
    size_t leaves;               /* a power of two */
    uint64_t origin;             /* earlier times count as this one, so that they fit an entry */
    size_t last_leader, lead;    /* who led last, and how many times in a row before that */
} tournament;

/* No player has an entry at first, and no time will be after `latest`. */
static inline void tournament_reset(tournament *self, size_t players, uint64_t latest)
{
    for (self->leaves = 1; self->leaves < players;)
        self->leaves *= 2;
    self->origin = latest - YPROF_MIN(latest, INT64_MAX / self->leaves);
    YPROF_RESERVE(&self->nodes, 2 * self->leaves);
    memset(self->nodes.items, 0xff, 2 * self->leaves * sizeof *self->nodes.items);
}

static inline size_t tournament_player(const tournament *self, uint64_t entry)
{
    return entry & (self->leaves - 1);
}

/* Returns the entry that leads now. */
static inline uint64_t tournament_set(const tournament *self, size_t player, uint64_t entry)
{
    uint64_t *nodes = self->nodes.items;
    for (size_t at = self->leaves + player; nodes[at] = entry, at > 1; at /= 2) {
        const uint64_t rival = nodes[at ^ 1];
        entry = YPROF_MIN(entry, rival);
    }
    return entry;
}

static inline uint64_t tournament_play(const tournament *self, size_t player, uint64_t time)
{
    return tournament_set(self, player,
                          (YPROF_MAX(time, self->origin) - self->origin) * self->leaves + player);
}

/* Call it once for each turn of a leader. One that has led many times in a row probably has a long
 * run, and gets the earliest time of all other players, or UINT64_MAX. Any other gets 0. The run
 * must end before that time, since a tie goes to the lower player. */
static inline uint64_t tournament_run_end(tournament *self, size_t player)
{
    enum { LONG_LEAD = 8 };
    self->lead = (self->lead + 1) * (player == self->last_leader);
    self->last_leader = player;
    if (self->lead < LONG_LEAD)
        return 0;
    uint64_t entry = NO_ENTRY;
    for (size_t at = self->leaves + player; at > 1; at /= 2)
        entry = YPROF_MIN(entry, self->nodes.items[at ^ 1]);
    return entry == NO_ENTRY ? UINT64_MAX : self->origin + (entry >> __builtin_ctzll(self->leaves));
}

#endif
