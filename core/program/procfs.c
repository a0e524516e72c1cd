#include "program/procfs.h"

#include <dirent.h>
#include <fcntl.h>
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

typedef struct process_stat {
    char state;
    pid_t parent;
} process_stat;

static process_stat read_stat(pid_t pid)
{
    char status[256];
    read_start(pid, "stat", status, sizeof status);
    /* "PID (NAME) STATE PARENT", where the name may hold anything. */
    const char *rest = strrchr(status, ')');
    if (!rest || strlen(rest) <= strlen(") S "))
        return (process_stat){0};
    return (process_stat){rest[strlen(") ")], (pid_t)strtol(rest + strlen(") S "), NULL, 10)};
}

pid_t procfs_parent(pid_t pid)
{
    return read_stat(pid).parent;
}

bool procfs_is_stopped(pid_t pid)
{
    return read_stat(pid).state == 'T';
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
