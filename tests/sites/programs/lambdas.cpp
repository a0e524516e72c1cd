// Two lambdas of one function, which are inlined into std::function's code.
#include <cstdlib>
#include <functional>

static void *volatile kept;
static std::function<void()> jobs[2];

int main(int count, char **)
{
    jobs[0] = [] { kept = malloc(100); };
    jobs[1] = [] { kept = malloc(200); };
    for (int i = 0; i <= count; i++)
        jobs[i]();
}
