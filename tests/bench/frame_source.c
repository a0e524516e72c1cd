/* A source that makes up frames, since no driver presents millions in a benchmark's time. They are
 * those of the Vulkan layer, those with a program's own around them, or a time and a duration. */
#include <yprof/support/rows.h>

enum { PASSES = 2, PERIOD = 16000000, SLOW_EVERY = 9973, UNMEASURED_EVERY = 5003 };

typedef struct frame_source {
    const yprof_host *host;
    const char *kind;
    int64_t count;
    yprof_table *frames, *passes;
    uint32_t thread;
} frame_source;

static const yprof_column frame_columns[] = {
    {"time", YPROF_INT, YPROF_UNIT_TIME},
    {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"index", YPROF_INT},
    {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"origin", YPROF_STRING},
    {"thread", YPROF_THREAD},
};

static const yprof_column pass_columns[] = {
    {"frame", YPROF_INT},
    {"label", YPROF_STRING},
    {"origin", YPROF_STRING},
    {"time", YPROF_INT, YPROF_UNIT_TIME},
    {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"gpu_time", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"thread", YPROF_THREAD},
    {"submitted", YPROF_INT, YPROF_UNIT_TIME},
};

static yprof_cell text(const frame_source *self, const char *name)
{
    return self->host->string(self->host, name, strlen(name));
}

/* Returns their time on the GPU. The second overlaps the first by half. */
static int64_t add_passes(const frame_source *self, int64_t index, int64_t time, int64_t duration)
{
    const int64_t length = duration / 3;
    const bool measured = index % UNMEASURED_EVERY;
    for (int pass = 0; pass < PASSES; pass++) {
        const yprof_cell start = measured ? time + 2000 + pass * (length / 2) : YPROF_NIL;
        const yprof_cell took = measured ? length : YPROF_NIL;
        const yprof_cell row[] = {index,
                                  text(self, pass ? "lighting" : "shadows"),
                                  text(self, "layer"),
                                  start,
                                  took,
                                  took,
                                  self->thread,
                                  time + 1000};
        self->host->append(self->passes, row, 1);
    }
    return measured ? length + length / 2 : YPROF_NIL;
}

static bool make_frames(void *state, yprof_progress *progress, yprof_error *error)
{
    frame_source *self = state;
    const yprof_host *host = self->host;
    const bool bare = strcmp(self->kind, "bare") == 0;
    const bool marked = strcmp(self->kind, "both") == 0;
    self->frames =
        host->table(host, "frames", frame_columns, bare ? 2 : YPROF_COUNT(frame_columns), error);
    self->passes = host->table(host, "passes", pass_columns, YPROF_COUNT(pass_columns), error);
    if (!self->frames || !self->passes)
        return false;
    self->thread = host->begin_process(host, "game", 0);
    int64_t time = 0;
    for (int64_t index = 1; index <= self->count; index++) {
        const int64_t duration = PERIOD + random() % (index % SLOW_EVERY ? 1000 : 50000) * 1000;
        const yprof_cell gpu_time = bare ? YPROF_NIL : add_passes(self, index, time, duration);
        host->append(
            self->frames,
            (yprof_cell[]){time, duration, index, gpu_time, text(self, "layer"), self->thread}, 1);
        if (marked)
            host->append(self->frames,
                         (yprof_cell[]){time + 500, duration - 600, index, YPROF_NIL,
                                        text(self, "client"), self->thread},
                         1);
        time += duration;
    }
    host->end_process(host, self->thread, time, true);
    *progress = (yprof_progress){1, 1};
    return true;
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, "layer", offsetof(frame_source, kind), "layer, both or bare"},
    {"count", YPROF_OPT_INT, "1000", offsetof(frame_source, count), "how many frames"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "frame_source",
    .summary = "Makes up frames and their passes",
    .state_size = sizeof(frame_source),
    .options = options,
    .open = yprof_keep_host,
    .source = &(const yprof_source){.size = sizeof(yprof_source), .read = make_frames},
};
