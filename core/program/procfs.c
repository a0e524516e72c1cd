#include "program/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MAX_COMMAND = 4096 };

/* Reads the start of a file as text, and returns its length. */
static size_t read_text(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t got = file < 0 ? 0 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    const size_t length = got < 0 ? 0 : (size_t)got;
    text[length] = '\0';
    return length;
}

static size_t read_start(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_text(path, text, size);
}

static process_stat read_stat(pid_t pid, const char *name)
{
    enum { PARENT = 4, FLAGS = 9, CHILD_FAULTS = 11, THREADS = 20, STACK_START = 28 };
    enum { PROCESSOR = 39, STATUS = 52 };
    enum { IO_WORKER = 0x10, FORKED_WITHOUT_EXEC = 0x40 };
    char status[1024];
    read_start(pid, name, status, sizeof status);
    /* "PID (NAME) STATE" and numbers, where the name may hold anything. */
    char *rest = strrchr(status, ')');
    if (!rest || strlen(rest) <= strlen(") S "))
        return (process_stat){0};
    const char state = rest[strlen(") ")];
    *rest = '\0';
    rest += strlen(") S");
    uint64_t fields[STATUS + 1];
    for (int field = PARENT; field <= STATUS; field++)
        fields[field] = strtoull(rest, &rest, 10);
    process_stat found = {state,
                          (pid_t)fields[PARENT],
                          !(fields[FLAGS] & FORKED_WITHOUT_EXEC),
                          fields[CHILD_FAULTS] != 0,
                          fields[STACK_START],
                          (int)fields[PROCESSOR],
                          state == 'Z' && fields[THREADS] == 1,
                          (int)fields[STATUS],
                          (fields[FLAGS] & IO_WORKER) != 0};
    snprintf(found.name, sizeof found.name, "%s", strchrnul(status, '(') + 1);
    return found;
}

process_stat procfs_stat(pid_t pid)
{
    return read_stat(pid, "stat");
}

process_stat procfs_thread_stat(pid_t tid)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/stat", tid);
    return read_stat(tid, name);
}

pid_list procfs_namespace_pids(pid_t pid)
{
    char status[16384];
    read_start(pid, "status", status, sizeof status);
    pid_list pids = {0};
    char *rest = strstr(status, "\nNSpid:");
    for (rest = rest ? rest + strlen("\nNSpid:") : NULL; rest && *rest == '\t';)
        YPROF_PUSH(&pids, (pid_t)strtol(rest + 1, &rest, 10));
    return pids;
}

uint64_t procfs_namespace(pid_t pid)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(link, &status) == 0 ? status.st_ino : 0;
}

pid_t procfs_parent(pid_t pid)
{
    return procfs_stat(pid).parent;
}

char procfs_state(pid_t pid)
{
    return procfs_thread_stat(pid).state;
}

bool procfs_is_stopped(pid_t pid)
{
    return procfs_state(pid) == 'T';
}

bool procfs_has_ended(pid_t tid)
{
    const char state = procfs_state(tid);
    return !state || state == 'Z' || state == 'X';
}

int procfs_open(pid_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

typedef char status_text[16384];

/* What follows the key, or NULL. */
static char *status_line(pid_t pid, const char *key, status_text status)
{
    char label[64];
    read_start(pid, "status", status, sizeof(status_text));
    snprintf(label, sizeof label, "\n%s:\t", key);
    char *line = strstr(status, label);
    return line ? line + strlen(label) : NULL;
}

int64_t procfs_status(pid_t pid, const char *key, int index)
{
    status_text status;
    char *at = status_line(pid, key, status);
    while (at && index--)
        strtoll(at, &at, 10);
    return at ? strtoll(at, NULL, 10) : -1;
}

bool procfs_has_own_filters(pid_t tid)
{
    status_text status;
    if (strtol(status_line(tid, "Seccomp", status) ?: "", NULL, 10) == 0)
        return false;
    const int64_t ours = procfs_status(getpid(), "Seccomp_filters", 0);
    return ours <= 0 || procfs_status(tid, "Seccomp_filters", 0) != ours;
}

long procfs_system_call(pid_t tid)
{
    char text[16];
    read_start(tid, "syscall", text, sizeof text);
    return *text >= '0' && *text <= '9' ? strtol(text, NULL, 10) : -1;
}

thread_schedule procfs_schedule(pid_t tid)
{
    char text[4096];
    read_start(tid, "sched", text, sizeof text);
    const char *ran = strchr(strstr(text, "\nse.exec_start") ?: "", ':');
    const char *sleeps = strchr(strstr(text, "\nnr_voluntary_switches") ?: "", ':');
    if (!ran || !sleeps)
        return (thread_schedule){0};
    char *fraction = NULL; /* of a millisecond, with six digits */
    const int64_t whole = strtoll(ran + 1, &fraction, 10);
    return (thread_schedule){whole * 1000000 + strtoll(fraction + 1, NULL, 10),
                             strtoll(sleeps + 1, NULL, 10)};
}

uint64_t procfs_caught_signals(pid_t pid)
{
    status_text status;
    return strtoull(status_line(pid, "SigCgt", status) ?: "", NULL, 16);
}

bool procfs_has_shadow_stack(pid_t pid)
{
    status_text status;
    return strncmp(status_line(pid, "x86_Thread_features", status) ?: "", "shstk",
                   strlen("shstk")) == 0;
}

bool procfs_maps_file(pid_t pid, int file)
{
    struct stat status = {0};
    fstat(file, &status);
    char wanted[64];
    snprintf(wanted, sizeof wanted, " %02x:%02x %ju ", major(status.st_dev), minor(status.st_dev),
             (uintmax_t)status.st_ino);
    FILE *maps = fdopen(procfs_open(pid, "maps", O_RDONLY), "r");
    char *line = NULL;
    bool found = false;
    for (size_t capacity = 0; maps && !found && getline(&line, &capacity, maps) > 0;)
        found = strstr(line, wanted) && strstr(line, wanted) < strchrnul(line, '/');
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

pid_list procfs_threads(pid_t pid)
{
    pid_list threads = {0};
    DIR *tasks = fdopendir(procfs_open(pid, "task", O_RDONLY));
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        if (*entry->d_name != '.')
            YPROF_PUSH(&threads, (pid_t)strtol(entry->d_name, NULL, 10));
    if (tasks)
        closedir(tasks);
    return threads;
}

pid_t procfs_living_thread(pid_t pid)
{
    pid_list threads = procfs_threads(pid);
    YPROF_EACH (tid, &threads)
        if (procfs_has_ended(pid))
            pid = *tid;
    YPROF_RELEASE(&threads);
    return pid;
}

char *procfs_program(pid_t pid)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    return realpath(link, NULL);
}

pid_t procfs_newest_pid(void)
{
    char load[128];
    read_text("/proc/loadavg", load, sizeof load);
    return (pid_t)strtol(strrchr(load, ' ') ?: "", NULL, 10);
}

char *procfs_name(pid_t pid)
{
    char name[64];
    read_start(pid, "comm", name, sizeof name);
    return yprof_format("%.*s", (int)strcspn(name, "\n"), name);
}

char *procfs_command(pid_t pid)
{
    char text[MAX_COMMAND];
    size_t length = read_start(pid, "cmdline", text, sizeof text);
    while (length && !text[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    return yprof_copy(text);
}

size_t procfs_arguments_size(pid_t pid)
{
    char text[MAX_COMMAND];
    return read_start(pid, "cmdline", text, sizeof text);
}

bool procfs_is_descendant(pid_t pid)
{
    const pid_t host = getpid();
    for (pid_t at = pid, below = 0; at > 0;) {
        const pid_t parent = procfs_parent(at);
        if (parent == host)
            return true;
        if (!parent && below && procfs_parent(below) != at) {
            at = pid; /* an ancestor has just ended, and its children have a new parent */
            below = 0;
        } else {
            below = at;
            at = parent;
        }
    }
    return false;
}

pid_list procfs_children(void)
{
    pid_list children = {0};
    DIR *processes = opendir("/proc");
    if (!processes)
        return children;
    const pid_t host = getpid();
    for (const struct dirent *entry; (entry = readdir(processes));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && procfs_parent(pid) == host)
            YPROF_PUSH(&children, pid);
    }
    closedir(processes);
    return children;
}
