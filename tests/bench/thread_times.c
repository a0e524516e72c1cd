/* thread_times FILE PROGRAMS COMMAND...: runs the command, and writes to FILE a line for each
 * thread of its processes whose name is among PROGRAMS: the CPU seconds, and the thread's name.
 * Threads are read every 5 ms, so one may lack that much; the command's own first thread is exact.
 */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_THREADS = 1000, TEXT = 64 };

typedef struct thread_time {
    int tid;
    double seconds;
    char name[TEXT];
} thread_time;

static thread_time threads[MAX_THREADS];
static size_t count;

static int read_line(char *text, int pid, int tid, const char *file)
{
    char path[TEXT];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, file);
    FILE *in = fopen(path, "r");
    const int found = in && fscanf(in, "%63[^\n]", text) == 1;
    if (in)
        fclose(in);
    return found;
}

/* The folder's next entry that is a number, or 0. */
static int next_id(DIR *folder)
{
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            return (int)strtol(entry->d_name, NULL, 10);
    if (folder)
        closedir(folder);
    return 0;
}

static void read_threads(int pid)
{
    char text[TEXT];
    snprintf(text, sizeof text, "/proc/%d/task", pid);
    DIR *tasks = opendir(text);
    for (int tid = 0; (tid = next_id(tasks));) {
        size_t at = 0;
        while (at < count && threads[at].tid != tid)
            at++;
        if (at == MAX_THREADS || !read_line(text, pid, tid, "schedstat") ||
            !read_line(threads[at].name, pid, tid, "comm"))
            continue;
        threads[at].tid = tid;
        threads[at].seconds = strtod(text, NULL) / 1e9;
        count += at == count;
    }
}

static void read_group(pid_t group, const char *programs)
{
    DIR *processes = opendir("/proc");
    char name[TEXT];
    for (int pid = 0; (pid = next_id(processes));)
        if (getpgid(pid) == group && read_line(name, pid, pid, "comm") && strlen(name) > 2 &&
            strstr(programs, name))
            read_threads(pid);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const pid_t child = fork();
    if (child == 0) {
        setpgid(0, 0);
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    siginfo_t ended = {0};
    while (!ended.si_pid) {
        usleep(5000);
        if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0)
            return 2;
        read_group(child, argv[2]);
    }
    FILE *out = fopen(argv[1], "w");
    if (!out)
        return 2;
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%f %s\n", threads[i].seconds, threads[i].name);
    return fclose(out) != 0 || ended.si_status != 0;
}
