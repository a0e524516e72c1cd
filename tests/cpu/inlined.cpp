// All its time is in code that is inlined from the standard library.
#include <algorithm>
#include <ctime>
#include <iterator>

static unsigned numbers[1 << 16];

__attribute__((noinline)) bool search(unsigned wanted)
{
    return std::count(std::begin(numbers), std::end(numbers), wanted) > 0;
}

int main(int count, char **)
{
    for (unsigned i = 0; std::clock() < CLOCKS_PER_SEC / 5; i++)
        numbers[i % 1024] = search(i) + count;
}
