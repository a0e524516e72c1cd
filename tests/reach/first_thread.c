/* Exits from a second thread, after the first has ended. */
#include <pthread.h>

#include "planted.h"

static void *exit_after(void *first)
{
    pthread_join((pthread_t)first, NULL);
    exit(0);
}

int main(int count, char **arguments)
{
    EXPECT(pthread_create(&(pthread_t){0}, NULL, exit_after, (void *)pthread_self()) == 0);
    arguments[count - 1] = held_by("other memory");
    void *volatile slots[4096];
    slots[4000] = lost();
    KEEP(slots);
    pthread_exit(NULL);
}
