/* Loads a catalog, keeps its titles, and serves for a moment: catalog [pool] [trim]. Each title
 * lies among the fields of its record, unless titles come from a "pool". With "trim" it asks glibc
 * to give free pages back. */
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SITE __attribute__((noinline))
#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")

enum { RECORDS = 16000, FIELDS = 8, FIELD_BYTES = 500, TITLE_BYTES = 40, POOL_TITLES = 1000 };

static char *fields[RECORDS][FIELDS];
static char *titles[RECORDS];
static bool pooled;

static SITE char *parse_field(void)
{
    char *field = malloc(FIELD_BYTES);
    if (!field)
        abort();
    memset(field, 'x', FIELD_BYTES);
    KEEP(field);
    return field;
}

static SITE void keep_title(int record)
{
    if (!pooled)
        titles[record] = malloc(TITLE_BYTES);
    else if (record % POOL_TITLES == 0)
        titles[record] = malloc((size_t)POOL_TITLES * TITLE_BYTES);
    else
        titles[record] = titles[record - 1] + TITLE_BYTES;
    snprintf(titles[record], TITLE_BYTES, "title %d", record);
}

static SITE void load_catalog(void)
{
    for (int record = 0; record < RECORDS; record++) {
        for (int field = 0; field < FIELDS; field++)
            fields[record][field] = parse_field();
        keep_title(record);
    }
    for (int record = 0; record < RECORDS; record++)
        for (int field = 0; field < FIELDS; field++)
            free(fields[record][field]);
}

int main(int count, char **arguments)
{
    bool trim = false;
    for (int i = 1; i < count; i++) {
        pooled |= strcmp(arguments[i], "pool") == 0;
        trim |= strcmp(arguments[i], "trim") == 0;
    }
    load_catalog();
    if (trim)
        malloc_trim(0);
    nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    printf("the last is %s\n", titles[RECORDS - 1]);
    return 0;
}
