#include "hooks/remote_patches.h"

#include <errno.h>
#include <unistd.h>

static bool read_at(const remote_patches *self, void *data, size_t size, uint64_t address)
{
    return pread(self->memory, data, size, (off_t)address) == (ssize_t)size;
}

static int compare_sets(const void *left, const void *right)
{
    const uint32_t first = ((const stub_area *)left)->set;
    const uint32_t second = ((const stub_area *)right)->set;
    return (first > second) - (first < second);
}

static bool read_area(remote_patches *self, const stub_area *area)
{
    for (size_t i = 0; i < YPROF_MIN(area->count, MAX_PATCHES); i++) {
        remote_patch patch = {area->stubs + i * sizeof patch.stub};
        if (!read_at(self, &patch.stub, sizeof patch.stub, patch.address))
            return false;
        YPROF_PUSH(&self->patches, patch);
    }
    return true;
}

bool remote_patches_read(remote_patches *self, int memory, uint64_t table, yprof_error *error)
{
    *self = (remote_patches){memory};
    stub_table *copy = YPROF_NEW(stub_table, 1);
    bool whole = read_at(self, copy, sizeof *copy, table);
    const size_t count = YPROF_MIN(copy->count, MAX_STUB_AREAS);
    qsort(copy->areas, count, sizeof *copy->areas, compare_sets);
    for (const stub_area *area = copy->areas; whole && area < copy->areas + count; area++)
        whole = !area->stubs || area->set == LOADER_SET || read_area(self, area);
    free(copy);
    return whole || yprof_fail(error, "cannot read its list of hooks");
}

void remote_patches_release(remote_patches *self)
{
    YPROF_RELEASE(&self->patches);
}

/* A thread just past the moved instructions is moved too, since it may restart a system call that
 * is the last of them. */
uint64_t remote_patches_safe_pc(const remote_patches *self, uint64_t pc)
{
    YPROF_EACH (patch, &self->patches) {
        const moved_code *moved = &patch->stub.moved;
        for (size_t i = 1; i < YPROF_MIN(moved->steps, MAX_MOVED_STEPS); i++)
            if (pc == patch->stub.entry + moved->from[i])
                return patch->address + offsetof(patch_stub, moved.code) + moved->to[i];
    }
    return pc;
}

static bool replace(const remote_patches *self, uint64_t entry, const uint8_t *expected,
                    const uint8_t *wanted, yprof_error *error)
{
    uint8_t found[JUMP_SIZE];
    if (!read_at(self, found, sizeof found, entry) || memcmp(found, expected, sizeof found) != 0)
        return true;
    return pwrite(self->memory, wanted, JUMP_SIZE, (off_t)entry) == JUMP_SIZE ||
           yprof_fail(error, "cannot change its code: %s", strerror(errno));
}

bool remote_patches_apply(const remote_patches *self, yprof_error *error)
{
    YPROF_EACH (patch, &self->patches)
        if (!replace(self, patch->stub.entry, patch->stub.moved.replaced, patch->stub.jump, error))
            return false;
    return true;
}

bool remote_patches_remove(const remote_patches *self, yprof_error *error)
{
    for (size_t i = self->patches.count; i-- > 0;) {
        const patch_stub *stub = &self->patches.items[i].stub;
        if (!replace(self, stub->entry, stub->jump, stub->moved.replaced, error))
            return false;
    }
    return true;
}
