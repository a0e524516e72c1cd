/* Forks, or runs its argument, when it can open no more files, so the child cannot reach the host.
 */
#include <sys/resource.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

int main(int count, char **arguments)
{
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    if (count > 1)
        return system(arguments[1]) == -1;
    if (fork() == 0) {
        churn(10, 67);
        return 0;
    }
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
    return 0;
}
