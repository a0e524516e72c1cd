#include "snapshot/reach/kernel_values.h"

#include <dirent.h>
#include <unistd.h>

#define EPOLL_LINK "anon_inode:[eventpoll]"

/* From each line that has the key: the hexadecimal number after the next separator. */
static void add_values(kernel_values *values, char *path, const char *key, char separator)
{
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    for (char line[256]; fgets(line, sizeof line, file);) {
        const char *field = strstr(line, key);
        const char *before = field ? strchr(field, separator) : NULL;
        if (before)
            YPROF_PUSH(values, strtoull(before + 1, NULL, 16));
    }
    fclose(file);
}

kernel_values epoll_values(const stopped_process *process)
{
    kernel_values values = {0};
    char *path = yprof_format("/proc/%d/fd", process->reader);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return values;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[sizeof EPOLL_LINK];
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) == sizeof target - 1 &&
            memcmp(target, EPOLL_LINK, sizeof target - 1) == 0)
            add_values(&values, yprof_format("/proc/%d/fdinfo/%s", process->reader, entry->d_name),
                       " data:", ':');
    }
    closedir(folder);
    return values;
}

kernel_values timer_values(const stopped_process *process)
{
    kernel_values values = {0};
    add_values(&values, yprof_format("/proc/%d/timers", process->reader), "signal:", '/');
    return values;
}
