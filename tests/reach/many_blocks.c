/* Has enough blocks for several threads to scan them. They take turns in a list and in a table
 * whose blocks have too many pointers to be kept. There are two of each, and one is lost. */
#include "planted.h"

enum { EACH = 50000, WIDTH = 80 };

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

static void add_row(void ***table, size_t row)
{
    table[row] = calloc(WIDTH, sizeof(void *));
    table[row][WIDTH - 1] = calloc(1, 8);
    for (size_t each = 0; each < WIDTH - 1 && each < row; each++)
        table[row][each] = table[row - each - 1];
}

OPAQUE static void fill(void)
{
    node *dropped_list = NULL;
    void ***dropped_table = calloc(EACH, sizeof *dropped_table);
    g_table = calloc(EACH, sizeof *g_table);
    for (size_t i = 0; i < EACH; i++) {
        g_list = prepend(g_list);
        dropped_list = prepend(dropped_list);
        add_row(g_table, i);
        add_row(dropped_table, i);
    }
    KEEP(dropped_table);
}

int main(void)
{
    fill();
    wipe_stack();
    return 0;
}
