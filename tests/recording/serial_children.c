/* Children hold a large block one after another and end without freeing it, each in its own way.
 * The parent takes a larger one as soon as each has gone. */
#include <signal.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

LEAKING_SITE(site_child, 10000000)

SITE void site_parent(void)
{
    churn(1, 20000000);
}

int main(int count, char **arguments)
{
    if (count > 1) {
        site_child();
        raise(SIGKILL);
    }
    for (int round = 0; round < 30; round++) {
        if (round % 4 == 3) {
            setenv("SELF", arguments[0], 1);
            KEEP(system("exec \"$SELF\" child"));
        } else if (fork() == 0) {
            site_child();
            if (round % 4 == 1)
                raise(SIGKILL);
            if (round % 4 == 2)
                execl(arguments[0], arguments[0], "child", NULL);
            exit(0);
        }
        wait(NULL);
        site_parent();
    }
    return 0;
}
