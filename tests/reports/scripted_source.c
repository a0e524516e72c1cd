/* A source that plays a script, for traces with known contents. See scripted.h. */
#include <yprof/support/rows.h>

enum { MOST_COLUMNS = 16 };

typedef struct player {
    const yprof_host *host;
    const char *path;
    uint32_t thread;
    yprof_heap *heap;
    yprof_table *table;
    yprof_column columns[MOST_COLUMNS];
    size_t column_count;
} player;

static char *field(char **line)
{
    static char missing[] = "";
    char *text = *line ? strsep(line, "|") : missing;
    for (char *newline = text; (newline = strchr(newline, '\v'));)
        *newline = '\n';
    return text;
}

static int64_t number(char **line)
{
    return strtoll(field(line), NULL, 0);
}

static void allocate(player *self, char *line)
{
    yprof_heap_event event = {.verb = YPROF_ALLOCATED, .thread = self->thread};
    event.time = number(&line);
    event.key = (uint64_t)number(&line);
    event.bytes = (uint64_t)number(&line);
    event.weight = (uint32_t)number(&line);
    for (uint32_t depth = 1; line; depth++) {
        yprof_frame frame = {.file = "src/app.c", .line = depth};
        char *name = field(&line);
        frame.function = strsep(&name, "@");
        frame.module = name ? strsep(&name, "@") : "/bin/app";
        frame.address = name ? strtoull(name, NULL, 0) : 0;
        event.stack = self->host->stack(self->host, event.stack, &frame);
    }
    self->host->heap_events(self->heap, &event, 1);
}

static void free_block(player *self, char *line)
{
    yprof_heap_event event = {.verb = YPROF_FREED, .thread = self->thread};
    event.time = number(&line);
    event.key = (uint64_t)number(&line);
    self->host->heap_events(self->heap, &event, 1);
}

static void declare_heap(player *self, char *line)
{
    yprof_heap_info info = {.name = field(&line)};
    info.flags = (uint32_t)number(&line);
    info.sample = number(&line);
    self->heap = self->host->heap(self->host, &info);
}

static yprof_column column_named(const char *name)
{
    static const yprof_column known[] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
        {"name", YPROF_STRING},
        {"label", YPROF_STRING},
        {"origin", YPROF_STRING},
        {"reason", YPROF_STRING},
        {"thread", YPROF_THREAD},
        {"stack", YPROF_STACK},
        {"caller", YPROF_STACK},
        {"own", YPROF_BOOL},
        {"estimated", YPROF_BOOL},
        {"sent", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
        {"received", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT | YPROF_VALUE},
    };
    for (size_t i = 0; i < YPROF_COUNT(known); i++)
        if (strcmp(known[i].name, name) == 0)
            return known[i];
    return (yprof_column){name, YPROF_INT};
}

static bool declare_table(player *self, char *line, yprof_error *error)
{
    const char *name = field(&line);
    for (self->column_count = 0; line && self->column_count < MOST_COLUMNS;)
        self->columns[self->column_count++] = column_named(field(&line));
    self->table = self->host->table(self->host, name, self->columns, self->column_count, error);
    return self->table;
}

static bool declare_roles(player *self, char *line, yprof_error *error)
{
    yprof_table_info info = {sizeof info, field(&line), self->columns, self->column_count};
    info.role = (yprof_table_role)number(&line);
    info.scope = (yprof_table_scope)number(&line);
    info.preferred_origin = field(&line);
    self->table = self->host->declare(self->host, &info, error);
    return self->table;
}

static uint32_t stack_of(const player *self, char *names)
{
    uint32_t stack = 0;
    while (names && *names) {
        const yprof_frame frame = {strsep(&names, ";"), "src/app.c", "/bin/app"};
        stack = self->host->stack(self->host, stack, &frame);
    }
    return stack;
}

static void append_row(player *self, char *line)
{
    yprof_cell cells[MOST_COLUMNS];
    for (size_t i = 0; i < self->column_count; i++) {
        char *text = field(&line);
        if (self->columns[i].type == YPROF_THREAD)
            cells[i] = self->thread;
        else if (self->columns[i].type == YPROF_STACK)
            cells[i] = stack_of(self, text);
        else if (self->columns[i].type == YPROF_STRING)
            cells[i] = self->host->string(self->host, text, strlen(text));
        else
            cells[i] = *text ? strtoll(text, NULL, 0) : YPROF_NIL;
    }
    self->host->append(self->table, cells, 1);
}

static bool play_line(player *self, char *line, yprof_error *error)
{
    const yprof_host *host = self->host;
    const char *verb = field(&line);
    if (strcmp(verb, "process") == 0)
        self->thread = host->begin_process(host, field(&line), 0);
    else if (strcmp(verb, "exit") == 0 || strcmp(verb, "stop") == 0)
        host->end_process(host, self->thread, number(&line), *verb == 'e');
    else if (strcmp(verb, "heap") == 0)
        declare_heap(self, line);
    else if (strcmp(verb, "alloc") == 0)
        allocate(self, line);
    else if (strcmp(verb, "free") == 0)
        free_block(self, line);
    else if (strcmp(verb, "table") == 0)
        return declare_table(self, line, error);
    else if (strcmp(verb, "roles") == 0)
        return declare_roles(self, line, error);
    else if (strcmp(verb, "row") == 0)
        append_row(self, line);
    else if (strcmp(verb, "incomplete") == 0)
        host->incomplete(host, field(&line), 3);
    else
        return yprof_fail(error, "unknown line: %s", verb);
    return true;
}

static bool play(void *state, yprof_progress *progress, yprof_error *error)
{
    player *self = state;
    FILE *script = fopen(self->path, "r");
    if (!script)
        return yprof_fail(error, "cannot read %s", self->path);
    bool playing = true;
    for (char line[4096]; playing && fgets(line, sizeof line, script);) {
        line[strcspn(line, "\n")] = '\0';
        playing = play_line(self, line, error);
    }
    fclose(script);
    *progress = (yprof_progress){1, 1};
    return playing;
}

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "scripted",
    .summary = "Plays a script of events",
    .state_size = sizeof(player),
    .options =
        (const yprof_option[]){
            {"path", YPROF_OPT_TEXT, "script", offsetof(player, path), "the script"}, {0}},
    .open = yprof_keep_host,
    .source = &(const yprof_source){.size = sizeof(yprof_source), .read = play},
};
