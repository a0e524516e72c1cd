/* Has enough blocks for several threads to scan them. They take turns in a list, in a table whose
 * blocks have too many pointers to be kept, and in a list that is lost. */
#include "planted.h"

enum { EACH = 50000, WIDTH = 40 };

typedef struct node {
    struct node *next, *previous;
} node;

node *g_list;
void ***g_table;

static node *prepend(node *head)
{
    node *added = calloc(1, sizeof *added);
    added->next = head;
    if (head)
        head->previous = added;
    return added;
}

OPAQUE static void fill(void)
{
    node *dropped = NULL;
    g_table = calloc(EACH, sizeof *g_table);
    for (size_t i = 0; i < EACH; i++) {
        g_list = prepend(g_list);
        dropped = prepend(dropped);
        g_table[i] = calloc(WIDTH, sizeof(void *));
        g_table[i][WIDTH - 1] = calloc(1, 8);
        for (size_t each = 0; each < WIDTH - 1 && each < i; each++)
            g_table[i][each] = g_table[i - each - 1];
    }
}

int main(void)
{
    fill();
    wipe_stack();
    return 0;
}
