#include "base/paths.h"

#include <ctype.h>
#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

char *installed_path(const char *relative)
{
    char executable[PATH_MAX] = "";
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) {
        log_message("cannot find its own files: /proc is not mounted");
        exit(2);
    }
    return yprof_format("%s/%s", dirname(dirname(executable)), relative);
}

string_list search_folders(const char *installed)
{
    string_list folders = {0};
    YPROF_PUSH(&folders, installed_path(installed));
    const char *more = getenv("YPROF_PATH");
    string_list_split(&folders, more ? more : "", ":");
    return folders;
}

static void insert_sorted(string_list *names, char *name)
{
    size_t at = 0;
    while (at < names->count && strcmp(names->items[at], name) < 0)
        at++;
    if (at < names->count && strcmp(names->items[at], name) == 0) {
        free(name);
        return;
    }
    YPROF_PUSH(names, name);
    for (size_t i = names->count - 1; i > at; i--)
        names->items[i] = names->items[i - 1];
    names->items[at] = name;
}

string_list names_in_folders(const string_list *folders, const char *suffix)
{
    string_list names = {0};
    YPROF_EACH (folder, folders) {
        DIR *listing = opendir(*folder);
        if (!listing)
            continue;
        for (const struct dirent *entry; (entry = readdir(listing));) {
            const char *dot = strrchr(entry->d_name, '.');
            if (dot && entry->d_name[0] != '.' && strcmp(dot, suffix) == 0)
                insert_sorted(&names,
                              yprof_format("%.*s", (int)(dot - entry->d_name), entry->d_name));
        }
        closedir(listing);
    }
    return names;
}

char *folder_of(const char *path)
{
    char *scratch = yprof_copy(path);
    char *folder = yprof_copy(dirname(scratch));
    free(scratch);
    return folder;
}

bool same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

char *unique_name(const char *subject, const char *extension)
{
    const char *slash = strrchr(subject, '/');
    const char *file = slash ? slash + 1 : subject;
    char stem[48];
    snprintf(stem, sizeof stem, "%s", file + strspn(file, ".-"));
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("+-.", *at))
            *at = '_';
    char *name = yprof_format("%s.%d.%s", stem, getpid(), extension);
    struct stat status;
    for (int repeat = 2; lstat(name, &status) == 0; repeat++) {
        free(name);
        name = yprof_format("%s.%d-%d.%s", stem, getpid(), repeat, extension);
    }
    return name;
}
