#include "capture.h"

#include <fnmatch.h>
#include <yprof/support/array.h>

#include "support/shell.h"

/* By the capture's id of each command buffer. */
typedef YPROF_ARRAY(pass_counts) buffer_list;

static int kind_of(const char *function)
{
    static const char *const patterns[KINDS] = {
        "vkCmdBeginRender*", "vkCmdDispatch*",
        "vkCmd@(CopyBuffer|CopyImage|Blit|Resolve|ClearColor|ClearDepth|Fill|UpdateBuffer)*"};
    int kind = 0;
    while (kind < KINDS && fnmatch(patterns[kind], function, FNM_EXTMATCH) != 0)
        kind++;
    return kind;
}

static pass_counts *buffer_at(buffer_list *buffers, const json_t *id)
{
    const size_t index = (size_t)json_number_value(id);
    if (index >= buffers->count)
        YPROF_RESIZE(buffers, index + 1);
    return &buffers->items[index];
}

static void add_submitted(pass_counts *total, buffer_list *buffers, const json_t *batches)
{
    size_t i = 0, j = 0;
    json_t *batch = NULL, *id = NULL;
    json_array_foreach (batches, i, batch)
        json_array_foreach (json_object_get(batch, "pCommandBuffers"), j, id)
            for (int kind = 0; kind < KINDS; kind++)
                total->of[kind] += buffer_at(buffers, id)->of[kind];
}

pass_counts count_captured_passes(const char *path)
{
    FILE *file = fopen(path, "r");
    cr_assert(file);
    buffer_list buffers = {0};
    pass_counts total = {0};
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        json_t *root = json_loads(line, JSON_DECODE_INT_AS_REAL, NULL); /* some exceed int64_t */
        const json_t *call = json_object_get(root, "vkFunc");
        const json_t *arguments = json_object_get(call, "args");
        const char *name = call ? json_string_value(json_object_get(call, "name")) : "";
        pass_counts *buffer = buffer_at(&buffers, json_object_get(arguments, "commandBuffer"));
        if (strcmp(name, "vkBeginCommandBuffer") == 0)
            *buffer = (pass_counts){0};
        else if (strcmp(name, "vkQueueSubmit") == 0)
            add_submitted(&total, &buffers, json_object_get(arguments, "pSubmits"));
        else if (kind_of(name) < KINDS)
            buffer->of[kind_of(name)]++;
        json_decref(root);
    }
    free(line);
    fclose(file);
    YPROF_RELEASE(&buffers);
    return total;
}
