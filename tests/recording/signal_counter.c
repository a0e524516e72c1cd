/* Prints its pid, and then the name of each signal that it gets, until SIGUSR2. */
#include <signal.h>
#include <string.h>

#include "heap_cases/case.h"

static void print_signal(int number)
{
    char line[16];
    const char *end = stpcpy(stpcpy(line, sigabbrev_np(number)), "\n");
    if (write(STDOUT_FILENO, line, (size_t)(end - line)) < 0 || number == SIGUSR2)
        _exit(0);
}

int main(void)
{
    struct sigaction action = {.sa_handler = print_signal};
    sigfillset(&action.sa_mask);
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (;;)
        pause();
}
