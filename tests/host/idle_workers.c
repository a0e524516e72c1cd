/* idle_workers COUNT COMMAND: forks workers that sleep, and runs the command. For each line of its
 * output, the last worker wakes and makes 64 MiB more resident. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GROWTH = 64 << 20 };

static char *volatile block;

static void work(int started, int input)
{
    close(started);
    for (char byte; read(input, &byte, 1) == 1;)
        memset(block = malloc(GROWTH), 1, GROWTH);
    _exit(0);
}

int main(int argc, char **argv)
{
    int started[2];
    int idle[2];
    int grow[2];
    if (argc != 3 || pipe(started) || pipe(idle) || pipe(grow))
        return 2;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        if (fork() == 0) {
            close(idle[1]);
            close(grow[1]);
            work(started[1], left == 1 ? grow[0] : idle[0]);
        }
    }
    close(started[1]);
    char line[256];
    FILE *command = read(started[0], line, 1) == 0 ? popen(argv[2], "r") : NULL;
    while (command && fgets(line, sizeof line, command))
        if (write(grow[1], "", 1) != 1)
            return 2;
    const int status = command ? pclose(command) : 1;
    close(idle[1]);
    close(grow[1]);
    while (wait(NULL) > 0) {
    }
    return status != 0;
}
