// Loses a block, keeps some in a global, computes in inlined library code, and waits in two calls
// from one function.
#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <poll.h>
#include <unistd.h>
#include <vector>

#define NAMED __attribute__((noinline))

void *cache[4];
void *volatile escaped;

NAMED void fill_cache()
{
    for (void *&entry : cache)
        entry = malloc(10000);
}

NAMED void lose()
{
    for (int i = 0; i < 100; i++)
        escaped = malloc(300);
    escaped = nullptr;
}

NAMED void rank(std::vector<int> &scores)
{
    for (int round = 0; round < 100; round++)
        ++*std::min_element(scores.begin(), scores.end());
}

NAMED void idle()
{
    usleep(20000);
    poll(nullptr, 0, 10);
    escaped = nullptr;
}

int main()
{
    fill_cache();
    lose();
    std::vector<int> scores(10000);
    while (clock() < CLOCKS_PER_SEC / 4)
        rank(scores);
    idle();
}
