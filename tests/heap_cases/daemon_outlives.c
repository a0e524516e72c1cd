/* daemon_outlives: a daemon leaves its session, and allocates only once the program has ended. */
#include <signal.h>

#include "case.h"

LEAKING_SITE(site_daemon, 5051)

int main(void)
{
    int parent_alive[2];
    EXPECT(pipe(parent_alive) == 0);
    const pid_t program = getpid();
    if (fork())
        return 4;
    close(parent_alive[1]);
    EXPECT(daemon(0, 0) == 0);
    char nothing = 0;
    EXPECT(read(parent_alive[0], &nothing, 1) == 0);
    /* Until it has been reaped too, so that the host knows of its end. */
    while (kill(program, 0) == 0)
        usleep(1000);
    site_daemon();
    return 0;
}
