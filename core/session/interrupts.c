#include "session/interrupts.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "query/query.h"

static atomic_int caught;
static atomic_uint grace_seconds;
static script *_Atomic running_script;
static const char *_Atomic unfinished_file;

/* Without SA_RESTART, so that a wait for a FIFO or a terminal ends. */
static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

static void handle_unless_ignored(int number, void (*handler)(int))
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        handle(number, handler);
}

static void do_nothing(int number)
{
    (void)number;
}

void ignore_write_signals(void)
{
    handle_unless_ignored(SIGPIPE, do_nothing);
    handle_unless_ignored(SIGXFSZ, do_nothing);
}

void interrupts_reraise(void)
{
    if (!caught)
        return;
    handle(caught, SIG_DFL);
    raise(caught);
}

static void exit_now(int number)
{
    (void)number;
    const char *path = unfinished_file;
    if (path)
        unlink(path);
    interrupts_reraise();
}

static void stop_work(int number)
{
    if (atomic_exchange(&caught, number))
        return;
    query_interrupt(true);
    script *running = running_script;
    if (running)
        script_interrupt(running);
    handle(SIGALRM, exit_now);
    alarm(grace_seconds);
}

void interrupts_catch(script *running, unsigned grace)
{
    running_script = running;
    grace_seconds = grace;
    handle(SIGINT, stop_work);
    handle(SIGTERM, stop_work);
    handle_unless_ignored(SIGHUP, stop_work);
}

int interrupted(void)
{
    return caught;
}

void interrupts_set_partial_file(const char *path)
{
    unfinished_file = path;
}

void interrupts_detach(void)
{
    running_script = NULL;
}
