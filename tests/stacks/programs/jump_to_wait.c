/* One function reaches a wait by tail calls, and could have reached an allocator instead. */
#include <stdlib.h>
#include <unistd.h>

#define MAY_JUMP __attribute__((noipa))

MAY_JUMP static long reserve(long amount)
{
    return (long)malloc(amount + 1);
}
MAY_JUMP static int pause_for(long amount)
{
    return usleep(amount + 1);
}
MAY_JUMP static int rest(long amount)
{
    return pause_for(amount + 1);
}
MAY_JUMP static void choose(long amount)
{
    if (amount < 10000)
        reserve(amount);
    else
        rest(amount);
}

int main(void)
{
    choose(4000);
    choose(20000);
    rest(20000);
    return 0;
}
