/* Where plugins and scripts are found. Release every result with free(). */
#ifndef CORE_BASE_PATHS_H
#define CORE_BASE_PATHS_H

#include "base/string_list.h"

/* A path below the prefix that this executable is installed in. */
char *installed_path(const char *relative);

/* The installed folder, then those of YPROF_PATH. */
string_list search_folders(const char *installed);

/* The names, without `suffix`, of the files in these folders: sorted, and each once. */
string_list names_in_folders(const string_list *folders, const char *suffix);

/* "." for a bare name. */
char *folder_of(const char *path);

/* Whether both paths lead to one existing file. */
bool same_file(const char *one, const char *other);

/* SUBJECT.PID.EXTENSION, new in the working directory, in characters that need no quoting. */
char *unique_name(const char *subject, const char *extension);

#endif
