/* system and popen start their shell with `environ`, bypassing our hooks. If our variables are
 * missing from it, or no longer valid, that shell is told to set them and run the command in
 * another. */
#include <errno.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/env_vars.h"
#include "runtime/exit_status.h"
#include "runtime/preloads.h"
#include "runtime/ring_writer.h"

INTERPOSE(system)
INTERPOSE(popen)
INTERPOSE(pclose)

static void put_quoted(FILE *script, const char *before, const char *text)
{
    fprintf(script, "%s'", before);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", script);
        else
            fputc(*text, script);
    fputc('\'', script);
}

static char *write_script(char *const *variables, const char *command)
{
    char *text = NULL;
    size_t size = 0;
    FILE *script = open_memstream(&text, &size);
    if (!script)
        return NULL;
    put_quoted(script, PRELOAD_VARIABLE "=", env_find(variables, PRELOAD_VARIABLE));
    put_quoted(script, " " SESSION_VARIABLE "=", env_find(variables, SESSION_VARIABLE));
    put_quoted(script, " exec " _PATH_BSHELL " -c ", command);
    fputs(" sh", script);
    fclose(script);
    return text;
}

/* The command to run in its place, to be freed, or NULL if it can run unchanged. */
static char *wrap_command(const char *command, preloads *ours)
{
    if (!command)
        return NULL;
    process_image *image = image_current();
    preloads_open(ours, true);
    if (!ours->list || *ours->descriptors)
        env_remove_preloads();
    if (image && !(ours->list && image_reaches_host()) && image_still_recorded(image))
        image->shared->lost_children++;
    if (!image || !ours->list)
        return NULL;
    char *buffer[env_child_capacity(environ, ours->list)];
    char *const *variables = env_for_child(environ, ours->list, buffer);
    if (variables == environ)
        return NULL;
    send_data_record(RECORD_LAUNCHER, 0, NULL, 0, NULL);
    critical_section saved;
    critical_section_enter(&saved);
    char *script = write_script(variables, command);
    critical_section_leave(&saved);
    return script;
}

EXPORT int system(const char *command)
{
    preloads ours = {0};
    char *script = wrap_command(command, &ours);
    const int status = NEXT(system)(script ?: command);
    free(script);
    preloads_close(&ours);
    report_reaped(0, status, 0);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    preloads ours = {0};
    char *script = wrap_command(command, &ours);
    FILE *stream = NEXT(popen)(script ?: command, mode);
    free(script);
    preloads_close(&ours);
    return stream;
}

EXPORT int pclose(FILE *stream)
{
    const int status = NEXT(pclose)(stream);
    report_reaped(0, status, 0);
    return status;
}
