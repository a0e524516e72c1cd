#include "runtime/unwind/libgcc.h"

#include "runtime/unwind/rules.h"

/* Exported by libgcc_s, but declared in none of its installed headers. */
const void *find_description(void *address, void *bases[3]) __asm__("_Unwind_Find_FDE");

static address_range libgcc_code;
static _Atomic uint32_t threads_inside;
static bool lock_may_be_orphaned;

void libgcc_start(void)
{
    libgcc_code = modules_range((uintptr_t)find_description);
    /* A thread that fork left behind would never release the lock. */
    lock_may_be_orphaned |= atomic_exchange(&threads_inside, 0) != 0;
}

bool libgcc_is_replaced(void)
{
    struct dl_find_object module;
    return _dl_find_object((void *)_Unwind_Backtrace, &module) == 0 &&
           !strstr(module.dlfo_link_map->l_name, "libgcc_s");
}

bool libgcc_may_be_locked(uintptr_t pc)
{
    return range_holds(libgcc_code, pc);
}

const void *libgcc_registered(uintptr_t address)
{
    if (lock_may_be_orphaned)
        return NULL;
    void *bases[3];
    threads_inside++;
    const void *description = find_description(pointer_to(address), bases);
    threads_inside--;
    return description;
}

typedef struct walk_state {
    const void *caller;
    libgcc_visit_fn *visit;
    void *context;
    bool outside; /* the profiler's own frames have been passed */
} walk_state;

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *unwinding, void *argument)
{
    walk_state *self = argument;
    int interrupted = 0;
    const uintptr_t pc = _Unwind_GetIPInfo(unwinding, &interrupted);
    const libgcc_frame frame = {_Unwind_GetCFA(unwinding), pc + (interrupted != 0),
                                interrupted != 0, self->caller, unwinding};
    self->outside |= frame.sp > (uintptr_t)self->caller;
    if (!self->outside)
        return _URC_NO_REASON;
    if (pc == 0)
        return _URC_END_OF_STACK;
    return self->visit(self->context, &frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool libgcc_walk(const void *caller, libgcc_visit_fn *visit, void *context)
{
    if (libgcc_may_be_locked(caller_pc(caller)))
        return false;
    _Unwind_Backtrace(visit_frame, &(walk_state){caller, visit, context});
    return true;
}

/* Sends the notes that a frame needs. False if it lies in no module. */
static bool send_frame_notes(unwinder *self, const libgcc_frame *frame)
{
#ifdef __x86_64__
    uint32_t rule = 0;
    return rules_cached(frame->pc, &rule) ||
           rules_learn(frame->pc, frame->caller, &rule, &self->note);
#else
    return modules_find(frame->pc - 1, &(struct dl_find_object){0}, &self->note) != MODULE_NONE;
#endif
}

static bool add_frame(void *context, const libgcc_frame *frame)
{
    unwinder *self = context;
    if (frame->interrupted && self->depth > 0)
        self->added[self->depth - 1] = FRAME_SIGNAL;
    if (self->depth == UNWIND_MAX_FRAMES - 1) {
        self->added[self->depth++] = FRAME_TRUNCATED;
        return false;
    }
    self->added[self->depth++] = frame->pc | (send_frame_notes(self, frame) ? 0 : FRAME_GENERATED);
    return true;
}

unwind_delta libgcc_capture(unwinder *self, const void *caller)
{
    self->depth = 0;
    if (!libgcc_walk(caller, add_frame, self)) {
        add_frame(self, &(libgcc_frame){.pc = caller_pc(caller), .caller = caller});
        self->added[self->depth++] = FRAME_TRUNCATED;
    }
    return (unwind_delta){0, self->depth, self->added};
}
