/* Where plugins and scripts are found. Release every result with free(). */
#ifndef CORE_PLUGINS_PLACES_H
#define CORE_PLUGINS_PLACES_H

#include "plugins/say.h"

/* A path below the prefix that this executable is installed in. */
char *installed_path(const char *relative);

/* The installed folder, then those of YPROF_PATH. */
text_list search_folders(const char *installed);

/* The names, without `suffix`, of the files in these folders: sorted, and each once. */
text_list names_in_folders(const text_list *folders, const char *suffix);

/* "." for a bare name. */
char *folder_of(const char *path);

/* Whether both paths lead to one existing file. */
bool same_file(const char *one, const char *other);

/* SUBJECT.PID.EXTENSION, new in the working directory, in characters that need no quoting. */
char *unique_name(const char *subject, const char *extension);

#endif
