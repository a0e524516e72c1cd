#include "site.h"

int main(void)
{
    keep(malloc(SIZE));
    keep(malloc(1));
    return 0;
}
