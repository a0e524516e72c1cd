/* Compiled several times, under other file names and with another SIZE. */
#include "site.h"

__attribute__((constructor)) static void set_up(void)
{
    keep(malloc(SIZE));
}
