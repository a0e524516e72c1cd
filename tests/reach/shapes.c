/* Structures whose holders, or whose lost and indirect blocks, are not obvious. */
#include <sys/wait.h>

#include "planted.h"

#ifdef STRIPPED
#define NAMED(name) "stripped_shapes+0x*"
#else
#define NAMED(name) name
#endif

typedef struct node {
    struct node *next, *previous;
    void *value;
} node;

/* Without symbols, only the distance tells variables apart. */
#define APART __attribute__((aligned(4096)))

APART struct {
    size_t count;
    node *first, *last;
} g_cache;
APART void *g_buckets[300];
APART node *g_left;
APART node *g_right;
APART void **g_dense;
APART node *g_inherited;

/* The stack points into it too, and from there the whole list can be reached. */
OPAQUE static node *fill_cache(void)
{
    for (int i = 0; i < 20; i++) {
        node *added = held_by(NAMED("g_cache"));
        *added = (node){.previous = g_cache.last};
        *(g_cache.last ? &g_cache.last->next : &g_cache.first) = added;
        g_cache.last = added;
    }
    g_cache.first->next->value = plant_sized(70000, "reachable", NAMED("g_cache"));
    return g_cache.last->previous;
}

OPAQUE static void fill_buckets(void)
{
    for (int i = 0; i < 300; i += 3)
        g_buckets[i] = held_by(NAMED("g_buckets"));
}

OPAQUE static void share(void)
{
    g_left = held_by(NAMED("g_left"));
    g_right = held_by(NAMED("g_right"));
    g_left->next = g_right->next = held_by("(shared)");
    g_left->next->next = held_by("(shared)");
}

/* Far more pointers than blocks. */
OPAQUE static void **make_dense(const char *reach, const char *inner_reach, const char *holder)
{
    enum { POINTERS = 200000 };
    void **dense = plant_sized(POINTERS * sizeof *dense, reach, holder);
    void *const targets[] = {plant_sized(8, inner_reach, holder),
                             plant_sized(8, inner_reach, holder)};
    for (int i = 0; i < POINTERS; i++)
        dense[i] = targets[i % 2];
    dense[POINTERS - 1] = plant_sized(8, inner_reach, holder);
    return dense;
}

/* The first block of a cycle, by address, is the lost one, unless another cycle leads to it. */
OPAQUE static void lose_cycles(void)
{
    node *inner = indirect(), *inner_next = indirect();
    node *outer = lost(), *outer_next = indirect();
    EXPECT(outer < outer_next);
    *inner = (node){inner_next};
    *inner_next = (node){inner};
    *outer = (node){outer_next};
    *outer_next = (node){outer, .value = inner_next};
    node *alone = lost();
    alone->next = alone;
}

OPAQUE static void extend_inherited(void)
{
    g_inherited->next->next = held_by(NAMED("g_inherited"));
    KEEP(lost());
}

/* The parent frees the blocks through which the child reaches its own. */
OPAQUE static void fork_child(void)
{
    g_inherited = calloc(1, sizeof(node));
    g_inherited->next = calloc(1, sizeof(node));
    int freed[2];
    EXPECT(pipe(freed) == 0);
    if (fork() == 0) {
        char byte = 0;
        EXPECT(read(freed[0], &byte, 1) == 1);
        extend_inherited();
        wipe_stack();
        _exit(0);
    }
    free(g_inherited->next);
    free(g_inherited);
    g_inherited = NULL;
    EXPECT(write(freed[1], "", 1) == 1 && wait(NULL) > 0);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) {
        fork_child();
        return 0;
    }
    lose_cycles();
    node *volatile cursor = fill_cache();
    fill_buckets();
    share();
    g_dense = make_dense("reachable", "reachable", NAMED("g_dense"));
    KEEP(make_dense("lost", "indirect", "nil"));
    wipe_stack();
    exit(!cursor);
}
