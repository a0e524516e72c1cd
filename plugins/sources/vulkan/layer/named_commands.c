/* Commands that have no hook of their own, whether the headers know them or not. The name tells
 * whether one does work, and a forwarder passes its arguments on without knowing them. */
#include <fnmatch.h>

#include "recording.h"

typedef enum command_role {
    ROLE_NONE, /* it is not intercepted */
    ROLE_PASS,
    ROLE_SCOPE_BEGIN, /* as a render pass does, it may forbid our commands until its end */
    ROLE_SCOPE_END,
} command_role;

typedef struct naming_rule {
    const char *pattern; /* for the name after "vkCmd" */
    command_role role;
    pass_command command;
    bool uses_own_name; /* as its label */
} naming_rule;

/* The first that matches holds. Commands that set state may stand where no timestamp may. */
static const naming_rule rules[] = {
    {"@(Set|Bind|Push|Draw|NextSubpass|ClearAttachments|Insert|DebugMarker)*", ROLE_NONE},
    {"@(PipelineBarrier|WaitEvents|Reset|WriteTimestamp|Write*Marker)*", ROLE_NONE},
    {"*@(Query|ConditionalRendering)*", ROLE_NONE},
    {"Begin*", ROLE_SCOPE_BEGIN, COMMAND_OTHER, true},
    {"End*", ROLE_SCOPE_END},
    {"Dispatch?(Base|Indirect)*([0-9[:upper:]])", ROLE_PASS, COMMAND_DISPATCH},
    {"TraceRays*", ROLE_PASS, COMMAND_TRACE_RAYS},
    {"BuildAccelerationStructure*", ROLE_PASS, COMMAND_BUILD},
    {"@(Dispatch|Build|Execute|*Launch)*", ROLE_PASS, COMMAND_OTHER_DISPATCH, true},
    {"@(Copy|Blit|Resolve|Clear|Fill|Update|Decompress)*", ROLE_PASS, COMMAND_OTHER_TRANSFER, true},
    {"*", ROLE_PASS, COMMAND_OTHER, true},
};

enum { MAX_NAME = 96 };

typedef struct named_command {
    const naming_rule *rule;
    char name[MAX_NAME];
    char label[2 * MAX_NAME];
} named_command;

/* Forwarders are shared by all devices. An entry never changes once its forwarder is handed out. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static named_command commands[MAX_NAMED_COMMANDS];
static size_t command_count;

/* The calling conventions of Linux keep integers and pointers in one sequence of words, and the
 * first floating-point numbers in registers of their own. So a function that takes more of each
 * than any command passes every command's arguments on as they came. */
#define FIVE(X, row) X(row##0), X(row##1), X(row##2), X(row##3), X(row##4)
#define TWENTY(X) FIVE(X, a), FIVE(X, b), FIVE(X, c), FIVE(X, d)
#define EIGHT(X) FIVE(X, e), X(f0), X(f1), X(f2)
#define WORD(name) uintptr_t name
#define REAL(name) double name
#define ITSELF(name) name
#define PARAMETERS VkCommandBuffer buffer, TWENTY(WORD), EIGHT(REAL)
#define ARGUMENTS buffer, TWENTY(ITSELF), EIGHT(ITSELF)

typedef uintptr_t any_command(PARAMETERS);

static void begin_pass(recording *self, const named_command *called)
{
    const naming_rule *rule = called->rule;
    step pass = {.command = rule->command};
    if (!rule->uses_own_name && rule->command != COMMAND_BUILD)
        pass.objects[0] =
            rule->command == COMMAND_DISPATCH ? self->compute_pipeline : self->ray_pipeline;
    recording_begin_named_pass(self, pass, rule->uses_own_name ? called->label : NULL);
}

__attribute__((noinline)) static uintptr_t forward(PARAMETERS, size_t slot)
{
    recording *self = recording_of(buffer);
    const command_role role = commands[slot].rule->role;
    const bool starts = role != ROLE_SCOPE_END && !self->in_pass && !self->suspended;
    if (starts)
        begin_pass(self, &commands[slot]);
    if (role == ROLE_SCOPE_BEGIN && (starts || self->open_scopes > 0)) {
        self->open_scopes++;
        self->in_pass = true;
    }
    const uintptr_t result = ((any_command *)self->device->named_commands[slot])(ARGUMENTS);
    if (role == ROLE_PASS && starts)
        recording_end_pass(self);
    else if (role == ROLE_SCOPE_END && self->open_scopes == 1)
        recording_end_scopes(self);
    else if (role == ROLE_SCOPE_END && self->open_scopes > 1)
        self->open_scopes--;
    return result;
}

/* clang-format off */
#define SIXTEEN(X, row)                                                                            \
    X(row##0) X(row##1) X(row##2) X(row##3) X(row##4) X(row##5) X(row##6) X(row##7)                \
    X(row##8) X(row##9) X(row##a) X(row##b) X(row##c) X(row##d) X(row##e) X(row##f)
#define SLOTS(X)                                                                                   \
    SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3)                                \
    SIXTEEN(X, 0x4) SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7)
/* clang-format on */

#define DEFINE_FORWARDER(slot)                                                                     \
    static uintptr_t forward_##slot(PARAMETERS)                                                    \
    {                                                                                              \
        return forward(ARGUMENTS, slot);                                                           \
    }
#define LIST_FORWARDER(slot) forward_##slot,

SLOTS(DEFINE_FORWARDER)

static any_command *const forwarders[] = {SLOTS(LIST_FORWARDER)};
_Static_assert(YPROF_COUNT(forwarders) == MAX_NAMED_COMMANDS, "a forwarder for each slot");

/* "CopyMemoryIndirect2KHR" reads "copy memory indirect". The program's locale must not matter. */
static void write_label(char *label, const char *name)
{
    size_t length = strlen(name);
    while (length > 0 && !(name[length - 1] >= 'a' && name[length - 1] <= 'z'))
        length--;
    for (size_t i = 0; i < length; i++) {
        const bool capital = name[i] >= 'A' && name[i] <= 'Z';
        if (capital && i > 0)
            *label++ = ' ';
        *label++ = (char)(capital ? name[i] - 'A' + 'a' : name[i]);
    }
}

/* MAX_NAMED_COMMANDS if none is left. */
static size_t slot_of(const char *name, const naming_rule *rule)
{
    size_t slot = 0;
    while (slot < command_count && strcmp(commands[slot].name, name) != 0)
        slot++;
    if (slot < command_count || slot == MAX_NAMED_COMMANDS)
        return slot;
    named_command *added = &commands[command_count++];
    added->rule = rule;
    memcpy(added->name, name, strlen(name));
    write_label(added->label, name + (rule->role == ROLE_SCOPE_BEGIN ? strlen("Begin") : 0));
    return slot;
}

PFN_vkVoidFunction intercept_by_name(device *owner, const char *name, PFN_vkVoidFunction theirs)
{
    static const char prefix[] = "vkCmd";
    if (strncmp(name, prefix, strlen(prefix)) != 0 || strlen(name) >= MAX_NAME)
        return theirs;
    OWN_MEMORY;
    name += strlen(prefix);
    const naming_rule *rule = rules;
    int match = 0;
    while ((match = fnmatch(rule->pattern, name, FNM_EXTMATCH)) == FNM_NOMATCH)
        rule++;
    if (match != 0 || rule->role == ROLE_NONE)
        return theirs;
    pthread_mutex_lock(&lock);
    const size_t slot = slot_of(name, rule);
    if (slot < MAX_NAMED_COMMANDS && !owner->named_commands[slot])
        owner->named_commands[slot] = theirs;
    pthread_mutex_unlock(&lock);
    return slot < MAX_NAMED_COMMANDS ? (PFN_vkVoidFunction)forwarders[slot] : theirs;
}
