#include "program/children.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <yprof/support/text.h>

#include "program/signal_probe.h"

enum { MAX_NAMED = 5 };

/* Orphans go to the main thread. What other threads start is theirs to wait for. */
#define OF_THIS_THREAD (WNOHANG | __WNOTHREAD)

static bool has_any(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOWAIT | OF_THIS_THREAD) == 0;
}

void children_open(children *self)
{
    if (has_any())
        self->inherited = procfs_children();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void children_close(children *self)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    YPROF_RELEASE(&self->inherited);
}

pid_t children_next(void)
{
    siginfo_t child = {0};
    waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOWAIT | OF_THIS_THREAD);
    return child.si_pid;
}

bool children_reap(pid_t pid, int *status)
{
    return waitpid(pid, status, WUNTRACED | OF_THIS_THREAD) > 0;
}

static void remove_pid(pid_list *list, pid_t unwanted)
{
    YPROF_EACH (pid, list)
        if (*pid == unwanted)
            *pid = list->items[--list->count];
}

static pid_list children_in_tree(const children *self)
{
    pid_list found = procfs_children();
    remove_pid(&found, signal_probe_pid());
    YPROF_EACH (inherited, &self->inherited)
        remove_pid(&found, *inherited);
    return found;
}

bool children_remain(const children *self)
{
    const bool any = has_any();
    if (!any || !self->inherited.count)
        return any;
    pid_list found = children_in_tree(self);
    const bool remain = found.count;
    YPROF_RELEASE(&found);
    return remain;
}

void children_announce(const children *self)
{
    pid_list found = children_in_tree(self);
    if (found.count)
        fputs("yprof: the program has ended; waiting for what it left running "
              "(Ctrl-C stops recording and leaves it running):\n",
              stderr);
    for (size_t i = 0; i < found.count && i < MAX_NAMED; i++) {
        char *command = procfs_command(found.items[i]);
        yprof_buffer plain = {0};
        yprof_append_plain(&plain, command, "");
        fprintf(stderr, "  %d  %.100s\n", found.items[i], yprof_buffer_text(&plain));
        YPROF_RELEASE(&plain);
        free(command);
    }
    if (found.count > MAX_NAMED)
        fprintf(stderr, "  and %zu more\n", found.count - MAX_NAMED);
    YPROF_RELEASE(&found);
}
