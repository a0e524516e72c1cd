#include "program/kernel_events.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "program/procfs.h"

/* The events' pids are those of the first pid namespace, which has this number. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

enum { DATA_AT = NLMSG_HDRLEN + sizeof(struct cn_msg), BUFFER_SIZE = 1 << 20 };

enum member_state { JOINED = 1, YET_TO_JOIN };

static bool send_request(int socket, enum proc_cn_mcast_op request)
{
    struct nlmsghdr header = {DATA_AT + sizeof request, NLMSG_DONE};
    struct cn_msg message = {{CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof request};
    const struct iovec parts[] = {
        {&header, sizeof header}, {&message, sizeof message}, {&request, sizeof request}};
    return writev(socket, parts, YPROF_COUNT(parts)) > 0;
}

#define LOAD(member)                                                                               \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, DATA_AT + offsetof(struct proc_event, member))
#define IF_EQUAL(source, value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | (source), value, yes, no)

/* The whole system's events come here, so those of threads and of other kinds stay in the kernel.
 */
static bool attach_filter(int socket)
{
    struct sock_filter steps[] = {
        LOAD(what),
        IF_EQUAL(BPF_K, htonl(PROC_EVENT_FORK), 0, 4),
        LOAD(event_data.fork.child_pid),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        LOAD(event_data.fork.child_tgid),
        IF_EQUAL(BPF_X, 0, 6, 7),
        IF_EQUAL(BPF_K, htonl(PROC_EVENT_EXEC), 5, 0),
        IF_EQUAL(BPF_K, htonl(PROC_EVENT_EXIT), 0, 5),
        LOAD(event_data.exit.process_pid),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        LOAD(event_data.exit.process_tgid),
        IF_EQUAL(BPF_X, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {YPROF_COUNT(steps), steps};
    return setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

static void start_over(kernel_events *self, const yprof_map *recorded)
{
    yprof_map_release(&self->members);
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(recorded, at));)
        kernel_events_joined(self, (pid_t)at->key);
}

void kernel_events_open(kernel_events *self, const yprof_map *recorded)
{
    if (procfs_namespace(getpid()) != FIRST_PID_NAMESPACE)
        return;
    const int made =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    if (made < 0)
        return;
    const struct sockaddr_nl group = {AF_NETLINK, .nl_groups = CN_IDX_PROC};
    setsockopt(made, SOL_SOCKET, SO_RCVBUF, &(int){BUFFER_SIZE}, sizeof(int));
    if (!attach_filter(made) || bind(made, (const struct sockaddr *)&group, sizeof group) != 0 ||
        !send_request(made, PROC_CN_MCAST_LISTEN)) {
        close(made);
        return;
    }
    self->socket = made;
    start_over(self, recorded);
}

/* The kernel wakes a parent before it tells of the child's exit, so the whole tree can end first.
 * The status is then unknown, and counts as that of a program which may not have got far. */
static void report_untold_exits(const kernel_events *self, unrecorded *missing)
{
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->members, at));)
        if (at->value == YET_TO_JOIN && procfs_has_ended((pid_t)at->key))
            unrecorded_ran(missing, (pid_t)at->key, SIGKILL);
}

void kernel_events_close(kernel_events *self, unrecorded *missing)
{
    report_untold_exits(self, missing);
    if (self->socket >= 0) {
        send_request(self->socket, PROC_CN_MCAST_IGNORE);
        close(self->socket);
    }
    self->socket = -1;
    yprof_map_release(&self->members);
}

void kernel_events_joined(kernel_events *self, pid_t pid)
{
    if (self->socket >= 0)
        *yprof_map_slot(&self->members, pid) = JOINED;
}

/* A pid stays a member until another process gets it, since a first thread can end early. */
static void handle_event(kernel_events *self, const struct proc_event *event, unrecorded *missing)
{
    if (event->what == PROC_EVENT_FORK) {
        const struct fork_proc_event *fork = &event->event_data.fork;
        if (yprof_map_get(&self->members, fork->parent_tgid))
            kernel_events_joined(self, fork->child_tgid);
        else
            yprof_map_remove(&self->members, fork->child_tgid);
        return;
    }
    const bool is_exec = event->what == PROC_EVENT_EXEC;
    const pid_t pid =
        is_exec ? event->event_data.exec.process_tgid : event->event_data.exit.process_tgid;
    const uint64_t state = yprof_map_get(&self->members, pid);
    if (state == YET_TO_JOIN && is_exec)
        missing->launchers++;
    else if (state == YET_TO_JOIN)
        unrecorded_ran(missing, pid, (int)event->event_data.exit.exit_code);
    if (state)
        *yprof_map_slot(&self->members, pid) = is_exec ? YET_TO_JOIN : JOINED;
}

void kernel_events_read(kernel_events *self, const yprof_map *recorded, unrecorded *missing)
{
    bool overflowed = false;
    while (self->socket >= 0) {
        char headers[DATA_AT];
        struct proc_event event = {0};
        const struct iovec parts[] = {{headers, sizeof headers}, {&event, sizeof event}};
        const ssize_t size = readv(self->socket, parts, YPROF_COUNT(parts));
        if (size < 0 && errno != ENOBUFS)
            break;
        overflowed |= size < 0;
        if (size > 0 && !overflowed)
            handle_event(self, &event, missing);
    }
    /* With events missing, a member's pid may have passed to a stranger. */
    if (overflowed)
        start_over(self, recorded);
}
