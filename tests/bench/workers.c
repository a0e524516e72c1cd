/* workers COUNT ROUNDS COMMAND: starts workers one after another, each of which allocates and frees
 * that often and then idles. Runs the command while all are alive, and lets them work once more. */
#include <sys/wait.h>

#include "heap_cases/case.h"

SITE void site_worker(int rounds)
{
    churn(rounds, 8);
}

int main(int count, char **arguments)
{
    EXPECT(count == 4);
    const int rounds = (int)strtol(arguments[2], NULL, 10);
    int ready[2];
    int resume[2];
    EXPECT(pipe(ready) == 0 && pipe(resume) == 0);
    char byte = 0;
    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--) {
        if (fork() == 0) {
            close(resume[1]);
            site_worker(rounds);
            EXPECT(write(ready[1], &byte, 1) == 1 && read(resume[0], &byte, 1) == 0);
            site_worker(rounds / 10);
            _exit(0);
        }
        EXPECT(read(ready[0], &byte, 1) == 1);
    }
    const int status = system(arguments[3]);
    close(resume[1]);
    while (wait(NULL) > 0) {
    }
    return status != 0;
}
