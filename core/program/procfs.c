#include "program/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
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

process_stat procfs_stat(pid_t pid)
{
    enum { PARENT = 4, FLAGS = 9, CHILD_FAULTS = 11, STACK_START = 28 };
    enum { FORKED_WITHOUT_EXEC = 0x40 };
    char status[1024];
    read_start(pid, "stat", status, sizeof status);
    /* "PID (NAME) STATE" and numbers, where the name may hold anything. */
    char *rest = strrchr(status, ')');
    if (!rest || strlen(rest) <= strlen(") S "))
        return (process_stat){0};
    const char state = rest[strlen(") ")];
    rest += strlen(") S");
    uint64_t fields[STACK_START + 1];
    for (int field = PARENT; field <= STACK_START; field++)
        fields[field] = strtoull(rest, &rest, 10);
    return (process_stat){state, (pid_t)fields[PARENT], !(fields[FLAGS] & FORKED_WITHOUT_EXEC),
                          fields[CHILD_FAULTS] != 0, fields[STACK_START]};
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

bool procfs_is_stopped(pid_t pid)
{
    return procfs_stat(pid).state == 'T';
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
