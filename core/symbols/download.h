/* Fetches debug files from the servers in DEBUGINFOD_URLS. Some distributions set that for every
 * user, and all other names wait behind a download, so a session limits the time spent on them. */
#ifndef CORE_SYMBOLS_DOWNLOAD_H
#define CORE_SYMBOLS_DOWNLOAD_H

#include "protocol/note.h"

typedef struct download_budget {
    int64_t left; /* nanoseconds; what is in the cache is found even without any */
    bool exceeded;
} download_budget;

enum { BUILD_ID_TEXT = BUILD_ID_MAX * 2 + 1 };

/* In hexadecimal, as debug files are filed. The module must have one. */
void build_id_text(const module_identity *identity, char text[BUILD_ID_TEXT]);

/* False if the text is not that. */
bool build_id_parse(const char *text, module_identity *identity);

/* The path of the file in debuginfod's cache, to be freed; or NULL. */
char *download_debug_file(const module_identity *identity, download_budget *budget);

#endif
