#include "snapshot/reach/epoll_data.h"

#include <dirent.h>
#include <unistd.h>

#define EPOLL_LINK "anon_inode:[eventpoll]"
#define DATA_KEY " data:"

static void add_values(pid_t pid, const char *descriptor, epoll_values *values)
{
    char *path = yprof_format("/proc/%d/fdinfo/%s", pid, descriptor);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    for (char line[256]; fgets(line, sizeof line, file);) {
        const char *data = strstr(line, DATA_KEY);
        if (data)
            YPROF_PUSH(values, strtoull(data + strlen(DATA_KEY), NULL, 16));
    }
    fclose(file);
}

epoll_values epoll_data_of(pid_t pid)
{
    epoll_values values = {0};
    char *path = yprof_format("/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    free(path);
    if (!folder)
        return values;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[sizeof EPOLL_LINK];
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target) == sizeof target - 1 &&
            memcmp(target, EPOLL_LINK, sizeof target - 1) == 0)
            add_values(pid, entry->d_name, &values);
    }
    closedir(folder);
    return values;
}
