/* Tells functions of one name apart by their modules and files, with as little text as will do. */
#include "query/sites.h"
#include "trace/wrappers.h"

enum { MODULE, SOURCE_FILE, PARTS };

/* One function. The text is string ids. */
typedef struct origin {
    uint32_t function;
    uint32_t build;        /* the same for copies of a module */
    uint32_t paths[PARTS]; /* 0 if unknown */
    uint32_t qualifier;
    uint32_t next; /* of that name: an index, or 0 */
    bool allocates;
} origin;

struct namesakes {
    yprof_names *names;
    YPROF_ARRAY(origin) origins; /* from index 1 on */
    yprof_map first;             /* by function */
};

#define EACH_NAMESAKE(each, self, function)                                                        \
    for (origin *each = (self)->origins.items + yprof_map_get(&(self)->first, function);           \
         (each) != (self)->origins.items; (each) = (self)->origins.items + (each)->next)

namesakes *namesakes_new(yprof_names *names)
{
    namesakes *self = YPROF_NEW(namesakes, 1);
    self->names = names;
    YPROF_RESIZE(&self->origins, 1);
    return self;
}

void namesakes_free(namesakes *self)
{
    if (!self)
        return;
    YPROF_RELEASE(&self->origins);
    yprof_map_release(&self->first);
    free(self);
}

/* A function's lines may lie in headers and grammars too, so only these say where it is defined. */
static bool is_source_file(const char *path)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".C", ".m", ".mm", NULL};
    const char *dot = strrchr(path, '.');
    return dot && name_matches_any(extensions, dot);
}

static origin origin_of(const namesakes *self, const site *found, uint32_t location_id)
{
    const location *place = &self->names->locations.items[location_id];
    /* A script is to generated code what a module is to the rest. */
    if (place->flags & LOCATION_GENERATED && found->file != YPROF_NIL)
        return (origin){(uint32_t)found->function, (uint32_t)found->file, {(uint32_t)found->file}};
    const bool has_file = is_source_file(names_text(self->names, found->file));
    return (origin){(uint32_t)found->function,
                    place->build_id ? place->build_id : place->module,
                    {place->module, has_file ? (uint32_t)found->file : 0}};
}

static bool is_same_module(const origin *a, const origin *b)
{
    return a->build == b->build || a->paths[MODULE] == b->paths[MODULE];
}

static origin *find_origin(const namesakes *self, const origin *wanted)
{
    const uint32_t file = wanted->paths[SOURCE_FILE];
    EACH_NAMESAKE (each, self, wanted->function) {
        const uint32_t known = each->paths[SOURCE_FILE];
        if (is_same_module(each, wanted) && (known == file || !known || !file))
            return each;
    }
    return NULL;
}

void namesakes_add(namesakes *self, const site *found, uint32_t location_id, bool allocates)
{
    origin added = origin_of(self, found, location_id);
    if (!added.paths[MODULE])
        return;
    origin *known = find_origin(self, &added);
    if (known) {
        known->paths[SOURCE_FILE] = known->paths[SOURCE_FILE] ?: added.paths[SOURCE_FILE];
        return;
    }
    uint64_t *first = yprof_map_slot(&self->first, added.function);
    added.allocates = allocates;
    added.next = (uint32_t)*first;
    *first = self->origins.count;
    YPROF_PUSH(&self->origins, added);
}

/* The shortest end of `path`, in whole components, that `other` does not end with. */
static const char *distinct_end(const char *path, const char *other)
{
    const char *at = path + strlen(path);
    for (const char *theirs = other + strlen(other);
         at > path && theirs > other && at[-1] == theirs[-1]; theirs--)
        at--;
    at -= at > path;
    while (at > path && at[-1] != '/')
        at--;
    return at;
}

/* A site that allocates keeps its name beside namesakes that only a CPU sample or a wait has met,
 * since that is a matter of chance. */
static uint32_t qualifier_of(const namesakes *self, const origin *one)
{
    const char *ends[PARTS] = {0};
    EACH_NAMESAKE (other, self, one->function) {
        if (other == one || (one->allocates && !other->allocates))
            continue;
        const size_t part = is_same_module(one, other) ? SOURCE_FILE : MODULE;
        const char *end = distinct_end(names_text(self->names, one->paths[part]),
                                       names_text(self->names, other->paths[part]));
        ends[part] = ends[part] && ends[part] < end ? ends[part] : end;
    }
    char *text =
        yprof_format("%s%s%s", ends[MODULE] ?: "", ends[MODULE] && ends[SOURCE_FILE] ? ", " : "",
                     ends[SOURCE_FILE] ?: "");
    const uint32_t qualifier = names_intern(self->names, text);
    free(text);
    return qualifier;
}

/* How many components two paths end with alike. */
static size_t common_components(const char *a, const char *b)
{
    size_t count = 0;
    const char *end = distinct_end(a, b);
    for (; *end; end++)
        count += *end == '/';
    return count + (*a && strcmp(a, b) == 0);
}

/* The counterpart of `one`, which is another trace's, if a single function is the most like it. */
static const origin *closest(const namesakes *self, yprof_names *names, const origin *one)
{
    const uint32_t function = names_find(self->names, names_text(names, one->function));
    const origin *best = NULL;
    size_t best_score = 0;
    EACH_NAMESAKE (each, self, function) {
        size_t score = 1;
        for (size_t part = 0; part < PARTS; part++)
            score += common_components(names_text(names, one->paths[part]),
                                       names_text(self->names, each->paths[part]));
        if (score >= best_score)
            best = score > best_score ? each : NULL;
        best_score = YPROF_MAX(score, best_score);
    }
    return best;
}

void namesakes_qualify(namesakes *self, const namesakes *model)
{
    for (origin *each = self->origins.items + 1; each < self->origins.items + self->origins.count;
         each++) {
        const origin *theirs = model ? closest(model, self->names, each) : NULL;
        if (theirs && closest(self, model->names, theirs) == each)
            each->qualifier =
                names_intern(self->names, names_text(model->names, theirs->qualifier));
        else if (yprof_map_get(&self->first, each->function) !=
                     (size_t)(each - self->origins.items) ||
                 each->next)
            each->qualifier = qualifier_of(self, each);
    }
}

const char *namesakes_qualifier(const namesakes *self, const site *found, uint32_t location_id)
{
    const origin wanted = origin_of(self, found, location_id);
    const origin *known = find_origin(self, &wanted);
    return names_text(self->names, known ? known->qualifier : 0);
}
