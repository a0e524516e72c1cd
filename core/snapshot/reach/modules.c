#include "snapshot/reach/modules.h"

#include "snapshot/reach/range_sets.h"

/* Frees the path. Only the name tells a file on some layered file systems, whose inodes differ
 * between a mapping and stat. */
static const module_data *try_file(char *path, const process_mapping *mapping, bool by_name)
{
    struct stat status;
    const bool is_same = stat(path, &status) == 0 && (by_name || status.st_ino == mapping->inode);
    const module_data *data = is_same ? module_data_of(path, &status) : NULL;
    free(path);
    return data;
}

/* The process may have another mount namespace, and its program may have been deleted. */
static const module_data *data_of(const stopped_process *process, const process_mapping *mapping)
{
    return try_file(yprof_copy(mapping->name), mapping, false)
        ?: try_file(yprof_format("/proc/%d/root%s", process->reader, mapping->name), mapping, true)
        ?: try_file(yprof_format("/proc/%d/exe", process->reader), mapping, false);
}

/* A file that the program has only mapped, to read it, has no code after its start. */
static bool starts_module(const stopped_process *process, const process_mapping *first)
{
    if (!first->inode || first->offset || first->shared || ranges_at(&process->own, first->start))
        return false;
    const process_mapping *end = process->mappings.items + process->mappings.count;
    for (const process_mapping *each = first; each < end; each++) {
        if (each->inode &&
            (each->inode != first->inode || (each > first && !each->offset && !each->executable)))
            return false;
        if (each->executable)
            return true;
    }
    return false;
}

/* Whether the file's data lies where it would, were the module loaded with this bias. */
static bool is_loaded(const stopped_process *process, const loaded_module *module)
{
    YPROF_EACH (segment, &module->data->segments)
        if (!process_mapping_at(process, segment->start + module->bias) ||
            !process_mapping_at(process, segment->end - 1 + module->bias))
            return false;
    return true;
}

loaded_modules modules_find(const stopped_process *process)
{
    loaded_modules modules = {0};
    uint64_t taken = 0; /* a small file's later segments may start at offset 0 too */
    YPROF_EACH (mapping, &process->mappings) {
        const module_data *data = mapping->start >= taken && starts_module(process, mapping)
                                      ? data_of(process, mapping)
                                      : NULL;
        if (!data)
            continue;
        const loaded_module module = {mapping->name, mapping->start - data->first_address, data};
        if (is_loaded(process, &module)) {
            YPROF_PUSH(&modules, module);
            taken = YPROF_LAST(&data->segments).end + module.bias;
        }
    }
    return modules;
}

bool module_is(const loaded_module *self, const char *name)
{
    return strncmp(basename(self->path), name, strlen(name)) == 0;
}
