#include "display.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shell.h"

static pid_t server;

static void stop_server(void)
{
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
}

/* Two calls of xvfb-run at once may choose the same display. */
void start_display(void)
{
    require_command("Xvfb");
    int ends[2];
    cr_assert(pipe(ends) == 0);
    server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(ends[1], STDOUT_FILENO);
        close(STDERR_FILENO); /* it complains of each display that is taken */
        open("/dev/null", O_WRONLY);
        execlp("Xvfb", "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0",
               "640x640x24", NULL);
        _exit(127);
    }
    cr_assert(server > 0 && atexit(stop_server) == 0);
    close(ends[1]);
    char display[16] = ":";
    for (size_t at = 1; display[at - 1] != '\n'; at++)
        cr_assert(at < sizeof display - 1 && read(ends[0], display + at, 1) == 1, "Xvfb failed");
    *strchr(display, '\n') = '\0';
    close(ends[0]);
    setenv("DISPLAY", display, 1);
}
