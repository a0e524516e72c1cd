#include "program/pid_namespaces.h"

static process_key key_of(pid_namespace in, pid_t pid)
{
    return (uint64_t)in.id << 32 | (uint32_t)pid;
}

static process_key add_name(pid_namespaces *self, pid_namespace in, const pid_list *pids)
{
    const process_key key = key_of(in, pids->items[YPROF_MIN(in.depth, pids->count - 1)]);
    if (in.id)
        *yprof_map_slot(&self->pids, key) = (uint64_t)pids->items[0];
    return key;
}

process_key pid_namespaces_add(pid_namespaces *self, pid_t pid, pid_namespace parents,
                               pid_namespace *own)
{
    pid_list pids = procfs_namespace_pids(pid);
    process_key key = (process_key)pid;
    *own = (pid_namespace){0};
    if (pids.count > 1) {
        *own = (pid_namespace){parents.id, (uint32_t)pids.count - 1};
        if (own->depth != parents.depth) {
            uint64_t *id = yprof_map_slot(&self->ids, procfs_namespace(pid));
            if (!*id || YPROF_LAST(&pids) == 1)
                *id = ++self->count;
            own->id = (uint32_t)*id;
        }
        add_name(self, *own, &pids);
        key = add_name(self, parents, &pids);
    }
    YPROF_RELEASE(&pids);
    return key;
}

process_key pid_namespaces_find(pid_namespaces *self, pid_namespace in, pid_t pid, bool ended)
{
    const process_key key = key_of(in, pid);
    return (ended ? yprof_map_remove(&self->pids, key) : yprof_map_get(&self->pids, key)) ?: key;
}

void pid_namespaces_close(pid_namespaces *self)
{
    yprof_map_release(&self->ids);
    yprof_map_release(&self->pids);
}
