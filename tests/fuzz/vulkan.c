/* Records of the Vulkan layer, as a program that writes over its ring could make them. The input is
 * a series of records, each after a byte that gives its size. */
#include "../../plugins/sources/vulkan/image.h"

static yprof_interner strings;

static uint32_t add_string(const yprof_host *host, const char *text, size_t length)
{
    (void)host;
    return yprof_intern(&strings, text, length);
}

static int64_t from_monotonic(const yprof_host *host, int64_t nanoseconds)
{
    (void)host;
    return nanoseconds - 1000;
}

static void append(yprof_table *table, const yprof_cell *cells, size_t rows)
{
    (void)table, (void)cells, (void)rows;
}

static void incomplete(const yprof_host *host, const char *reason, int64_t lost_events)
{
    (void)host, (void)reason, (void)lost_events;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const yprof_host host = {.from_monotonic = from_monotonic,
                                    .append = append,
                                    .string = add_string,
                                    .incomplete = incomplete};
    const frame_tables tables = {&host};
    gpu_image *image = image_new(&tables, END_UNDECIDED);
    int64_t time = 0;
    for (size_t at = 0; at < size && data[at] < size - at; at += data[at] + 1U) {
        char *copy = memcpy(YPROF_NEW(char, data[at]), data + at + 1, data[at]);
        image_handle_record(image, &(yprof_record){copy, data[at], time += 100000000});
        free(copy);
    }
    frames_finish(&image->frames);
    image_free(image);
    yprof_interner_release(&strings);
    return 0;
}
