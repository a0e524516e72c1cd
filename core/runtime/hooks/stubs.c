#include "runtime/hooks/stubs.h"

#include "protocol/code_writer.h"
#include "runtime/own_memory.h"
#include "runtime/sandbox.h"

enum { OPCODE_JUMP = 0xe9, NOT_OPENED = -2, SEARCH_STEP = 1 << 16 };

stub_table stub_areas;

static int writer = NOT_OPENED;
static patch_stub drafts[MAX_PATCHES];

static bool write_code(uintptr_t address, const void *bytes, size_t size)
{
    if (writer == NOT_OPENED)
        writer = code_writer_open();
    return code_write(writer, sandbox_allows(CALLS_UNPROTECT_CODE), address, bytes, size);
}

void stubs_finish(void)
{
    if (writer >= 0)
        close(writer);
    writer = NOT_OPENED;
}

const patch_stub *stubs_find(uintptr_t function)
{
    const patch_stub *found = NULL;
    uint32_t latest = 0;
    for (stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count; area++) {
        const patch_stub *stubs = (const patch_stub *)area->stubs;
        if (!stubs || function < area->module_start || function >= area->module_end)
            continue;
        for (const patch_stub *stub = stubs; stub < stubs + area->count; stub++) {
            if (stub->function == function && area->set >= latest) {
                found = stub;
                latest = area->set;
            }
        }
    }
    return found;
}

uintptr_t stubs_original_pc(uintptr_t pc)
{
    for (stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count; area++) {
        const uintptr_t start = area->stubs;
        if (!start || pc - start >= area->count * sizeof(patch_stub))
            continue;
        const patch_stub *stub = (const patch_stub *)start + (pc - start) / sizeof *stub;
        size_t step = stub->moved.steps - 1;
        while (step && pc < (uintptr_t)stub->moved.code + stub->moved.to[step])
            step--;
        return stub->entry + stub->moved.from[step];
    }
    return pc;
}

void stubs_drop(uintptr_t module)
{
    for (stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count; area++)
        if (area->stubs && area->module == module)
            memory_unmap((void *)atomic_exchange(&area->stubs, 0),
                         area->count * sizeof(patch_stub) + 1);
}

/* Memory from which a 32-bit distance reaches all of the module, or 0. The kernel's own choice is
 * near the libraries. Otherwise look below the module, since the heap grows above a program. */
static uintptr_t map_near(uintptr_t start, uintptr_t end, size_t size)
{
    for (uintptr_t below = 0; below < start && below < INT32_MAX;
         below += SEARCH_STEP + below / 8) {
        void *hint = below ? (void *)((start - below - size) & -(uintptr_t)SEARCH_STEP) : NULL;
        void *memory = mmap(hint, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            break;
        const uintptr_t at = (uintptr_t)memory;
        if ((at + size > end ? at + size : end) - (at < start ? at : start) < INT32_MAX)
            return (uintptr_t)memory_list(memory, size);
        munmap(memory, size);
    }
    return 0;
}

static void add_distance(uint8_t *field, uintptr_t added)
{
    uint32_t distance = 0;
    memcpy(&distance, field, sizeof distance);
    distance += (uint32_t)added;
    memcpy(field, &distance, sizeof distance);
}

/* `at` is where the stub will lie. */
static void draft_stub(patch_stub *stub, uintptr_t at, uintptr_t bias, const planned_patch *patch,
                       const yprof_hook *hook)
{
    enum { LOAD_END = 8, JUMP_END = 14, FIELD = sizeof(uint32_t), ENDBR_SIZE = 4 };
    *stub = (patch_stub){
        /* movq definition_address(%rip), %xmm0; jmp *hook(%rip), or straight to a hook in reach */
        .enter = {0xf3, 0x0f, 0x7e, 0x05, [LOAD_END] = 0xff, 0x25},
        .definition = {(void (*)(void))(at + offsetof(patch_stub, moved.code) - ENDBR_SIZE),
                       (void (*)(void))(patch->companion ? bias + patch->companion : 0)},
        .definition_address = at + offsetof(patch_stub, definition),
        .hook = (uintptr_t)hook->function,
        .function = bias + patch->function,
        .entry = bias + patch->function + patch->skipped,
        .landing = {[sizeof stub->landing - ENDBR_SIZE] = 0xf3, 0x0f, 0x1e, 0xfa},
        .moved = patch->moved,
        .jump = {OPCODE_JUMP},
    };
    add_distance(&stub->enter[LOAD_END - FIELD],
                 offsetof(patch_stub, definition_address) - LOAD_END);
    const intptr_t to_hook = (intptr_t)(stub->hook - (at + LOAD_END + JUMP_SIZE));
    if (to_hook == (int32_t)to_hook) {
        stub->enter[LOAD_END] = OPCODE_JUMP;
        memcpy(&stub->enter[LOAD_END + 1], &(int32_t){(int32_t)to_hook}, FIELD);
    } else {
        add_distance(&stub->enter[JUMP_END - FIELD], offsetof(patch_stub, hook) - JUMP_END);
    }
    add_distance(&stub->jump[1], at - (stub->entry + JUMP_SIZE));
    for (uint64_t left = patch->moved.distances; left; left &= left - 1)
        add_distance(&stub->moved.code[__builtin_ctzll(left)],
                     stub->entry - (at + offsetof(patch_stub, moved.code)));
}

static const yprof_hook *hook_of(const stub_job *job, const planned_patch *patch)
{
    return &job->set->groups[patch->group].hooks[patch->hook];
}

/* Returns how many there are, or -1 if an entry is not as in the file. */
static int draft_stubs(const stub_job *job, uintptr_t start, void **originals[MAX_PATCHES])
{
    const uintptr_t bias = job->module->l_addr;
    int count = 0;
    for (const planned_patch *patch = job->plan->patches;
         patch < job->plan->patches + job->plan->count; patch++) {
        const yprof_hook *hook = hook_of(job, patch);
        if (hook->only && (uintptr_t)*hook->only != bias + patch->function)
            continue;
        patch_stub *stub = &drafts[count];
        draft_stub(stub, start + (size_t)count * sizeof *stub, bias, patch, hook);
        const patch_stub *earlier = stubs_find(stub->function);
        if (earlier) {
            stub->definition.original = (void (*)(void))(uintptr_t)earlier->enter;
            memcpy(stub->moved.replaced, earlier->jump, JUMP_SIZE);
        } else if (memcmp((const void *)stub->entry, stub->moved.replaced, JUMP_SIZE) != 0) {
            return -1;
        }
        originals[count++] = hook->only;
    }
    return count;
}

/* The loader's function is one `ret` before padding. With the first byte written last, another
 * thread may call it meanwhile. */
static bool apply_stub(const stub_job *job, const patch_stub *stub)
{
    return (job->set_index != LOADER_SET ||
            write_code(stub->entry + 1, stub->jump + 1, JUMP_SIZE - 1)) &&
           write_code(stub->entry, stub->jump, JUMP_SIZE);
}

/* The module's area for this set, or else a vacant one; NULL if the table is full. */
static stub_area *find_area(const stub_job *job)
{
    stub_area *vacant = &stub_areas.areas[stub_areas.count];
    for (stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count; area++) {
        if (!area->stubs)
            vacant = area;
        else if (area->module == (uintptr_t)job->module->l_ld && area->set == job->set_index)
            return area;
    }
    if (vacant == &stub_areas.areas[MAX_STUB_AREAS])
        return NULL;
    if (vacant == &stub_areas.areas[stub_areas.count])
        stub_areas.count++;
    return vacant;
}

const char *stubs_build(const stub_job *job)
{
    static void **originals[MAX_PATCHES];
    if (!sandbox_allows(CALLS_WRITE_CODE))
        return FORBIDDEN_BY_FILTER;
    stub_area *area = find_area(job);
    if (!area || area->stubs)
        return area ? NULL : "too many modules are hooked";
    area->set = job->set_index;
    area->module = (uintptr_t)job->module->l_ld;
    area->module_start = job->module->l_addr + job->plan->start;
    area->module_end = job->module->l_addr + job->plan->end;
    area->groups = job->plan->groups;
    const size_t size = job->plan->count * sizeof(patch_stub) + 1;
    const uintptr_t start = map_near(area->module_start, area->module_end, size);
    if (!start)
        return "no memory is free near it";
    const int count = draft_stubs(job, start, originals);
    if (count < 0 || !write_code(start, drafts, (size_t)count * sizeof *drafts)) {
        memory_unmap((void *)start, size);
        return count < 0 ? "a debugger or another tool has changed its code"
                         : "the process may not change its code";
    }
    area->count = (uint32_t)count;
    area->stubs = start;
    for (int i = 0; i < count; i++)
        if (originals[i])
            *originals[i] = (void *)drafts[i].definition.original;
    for (int i = 0; job->apply && i < count; i++)
        if (!apply_stub(job, &drafts[i]))
            return "the process may not change its code";
    return NULL;
}
