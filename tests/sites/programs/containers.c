/* Fills an obstack and three of GLib's containers. */
#include <glib.h>
#include <obstack.h>

#include "site.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

WHOLE void fill_string(void)
{
    GString *text = g_string_new("");
    while (text->len < 3000000)
        g_string_append(text, "some more words");
}

WHOLE void fill_obstack(void)
{
    static struct obstack pile;
    obstack_init(&pile);
    for (int i = 0; i < 1000; i++)
        keep(obstack_alloc(&pile, 2500));
}

WHOLE void fill_table(void)
{
    static char keys[50000];
    GHashTable *table = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < sizeof keys; i++)
        g_hash_table_insert(table, &keys[i], table);
}

WHOLE void fill_array(void)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    for (int i = 0; i < 50000; i++)
        g_array_append_val(numbers, i);
}

int main(void)
{
    fill_string();
    fill_obstack();
    fill_table();
    fill_array();
    return 0;
}
