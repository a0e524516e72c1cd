/*
 * ctor_dtor: allocations happen before main (library constructor, program
 * constructor), after it (atexit handler, program destructor, library
 * destructor) and in a thread-specific-data destructor. One block made by the
 * library constructor is freed by the library destructor.
 *
 * Right answer (exit status 0):
 *   site_lib_ctor: allocations 3, bytes allocated 3093, leaked bytes 3093
 *   site_lib_held: allocations 1, bytes allocated 1033, leaked bytes 0
 *   site_ctor: allocations 4, bytes allocated 4156, leaked bytes 4156
 *   site_tls_dtor: allocations 5, bytes allocated 5245, leaked bytes 5245
 *   site_atexit: allocations 6, bytes allocated 6306, leaked bytes 6306
 *   site_dtor: allocations 7, bytes allocated 7427, leaked bytes 7427
 *   site_lib_dtor: allocations 8, bytes allocated 8504, leaked bytes 8504
 */
#include <pthread.h>
#include <stdlib.h>

#include "case.h"

#ifdef LIBRARY
static void *held;

SITE void site_lib_ctor(void)
{
    for (int i = 0; i < 3; i++)
        KEEP(malloc(1031));
}

SITE void site_lib_dtor(void)
{
    for (int i = 0; i < 8; i++)
        KEEP(malloc(1063));
}

SITE void site_lib_held(void)
{
    held = malloc(1033);
    KEEP(held);
}

__attribute__((constructor)) static void library_start(void)
{
    site_lib_ctor();
    site_lib_held();
}

__attribute__((destructor)) static void library_end(void)
{
    free(held);
    site_lib_dtor();
}

void library_touch(void) {}
#else
void library_touch(void);

SITE void site_ctor(void)
{
    for (int i = 0; i < 4; i++)
        KEEP(malloc(1039));
}

SITE void site_tls_dtor(void)
{
    for (int i = 0; i < 5; i++)
        KEEP(malloc(1049));
}

SITE void site_atexit(void)
{
    for (int i = 0; i < 6; i++)
        KEEP(malloc(1051));
}

SITE void site_dtor(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(1061));
}

__attribute__((constructor)) static void program_start(void)
{
    site_ctor();
}
__attribute__((destructor)) static void program_end(void)
{
    site_dtor();
}

static pthread_key_t key;
static void key_end(void *value)
{
    (void)value;
    site_tls_dtor();
}
static void *worker(void *arg)
{
    pthread_setspecific(key, &key);
    return arg;
}

int main(void)
{
    pthread_t t;
    library_touch();
    atexit(site_atexit);
    pthread_key_create(&key, key_end);
    pthread_create(&t, NULL, worker, NULL);
    pthread_join(t, NULL);
    return 0;
}
#endif
