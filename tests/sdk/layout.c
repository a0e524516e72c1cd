/* Pins plugin ABI 1 on 64-bit machines. Changing a line here breaks plugins that are already built:
 * raise YPROF_ABI instead. Structs without a pinned size may grow at their end. */
#include <criterion/criterion.h>
#include <yprof/plugin.h>
#include <yprof/runtime.h>

/* clang-format off */
#define IS(what, pinned) {#what, what, pinned}
#define AT(type, member, pinned) {#type "." #member, offsetof(type, member), pinned}

static const struct {
    const char *name;
    size_t actual, pinned;
} facts[] = {
    IS(YPROF_ABI, 1),
    IS(sizeof(yprof_error), 2048),
    IS(sizeof(yprof_column), 24), AT(yprof_column, type, 8), AT(yprof_column, unit, 12),
    AT(yprof_column, flags, 16),
    AT(yprof_batch, heap, 8), AT(yprof_batch, names, 16), AT(yprof_batch, columns, 24),
    AT(yprof_batch, column_count, 32), AT(yprof_batch, cells, 40), AT(yprof_batch, rows, 48),
    IS(sizeof(yprof_node), 8), AT(yprof_node, location, 4),
    IS(sizeof(yprof_frame), 40), AT(yprof_frame, file, 8), AT(yprof_frame, module, 16),
    AT(yprof_frame, address, 24), AT(yprof_frame, line, 32), AT(yprof_frame, inlined, 36),
    AT(yprof_frame, wrapper, 37),
    IS(sizeof(yprof_heap_event), 48), AT(yprof_heap_event, key, 8), AT(yprof_heap_event, bytes, 16),
    AT(yprof_heap_event, verb, 24), AT(yprof_heap_event, thread, 28),
    AT(yprof_heap_event, stack, 32), AT(yprof_heap_event, type, 36),
    AT(yprof_heap_event, weight, 40), AT(yprof_heap_event, scope, 44),
    AT(yprof_totals, stack, 8), AT(yprof_totals, type, 12), AT(yprof_totals, allocations, 16),
    AT(yprof_totals, allocated_bytes, 24), AT(yprof_totals, live_blocks, 32),
    AT(yprof_totals, live_bytes, 40),
    AT(yprof_record, size, 8), AT(yprof_record, time, 16), AT(yprof_record, pid, 24),
    AT(yprof_record, image, 32), AT(yprof_record, thread, 36), AT(yprof_record, stack, 40),
    AT(yprof_selection, table, 8), AT(yprof_selection, heap, 16), AT(yprof_selection, process, 24),
    AT(yprof_selection, blocks, 32), AT(yprof_selection, group, 40),
    AT(yprof_selection, columns, 48), AT(yprof_selection, timeline, 56),
    IS(sizeof(yprof_heap_info), 24), AT(yprof_heap_info, flags, 8), AT(yprof_heap_info, sample, 16),
    AT(yprof_trace_info, started, 8), AT(yprof_trace_info, duration, 16),
    AT(yprof_trace_info, lost_events, 24), AT(yprof_trace_info, complete, 32),
    AT(yprof_trace_info, reasons, 40), AT(yprof_trace_info, tables, 48),
    AT(yprof_trace_info, heaps, 56), AT(yprof_trace_info, heap_count, 64),
    AT(yprof_host, warn, 8), AT(yprof_host, beside, 16), AT(yprof_host, text, 24),
    AT(yprof_host, node, 32), AT(yprof_host, frames, 40), AT(yprof_host, now, 48),
    AT(yprof_host, from_monotonic, 56), AT(yprof_host, every, 64), AT(yprof_host, watch, 72),
    AT(yprof_host, cancel, 80), AT(yprof_host, totals, 88), AT(yprof_host, await_names, 96),
    AT(yprof_host, preload, 104), AT(yprof_host, getenv, 112), AT(yprof_host, setenv, 120),
    AT(yprof_host, share, 128), AT(yprof_host, listen, 136), AT(yprof_host, table, 144),
    AT(yprof_host, append, 152), AT(yprof_host, string, 160), AT(yprof_host, stack, 168),
    AT(yprof_host, heap, 176), AT(yprof_host, heap_events, 184), AT(yprof_host, begin_process, 192),
    AT(yprof_host, end_process, 200), AT(yprof_host, incomplete, 208), AT(yprof_host, info, 216),
    AT(yprof_host, select, 224), AT(yprof_host, read, 232), AT(yprof_host, next, 240),
    AT(yprof_host, close, 248),
    IS(sizeof(yprof_option), 48), AT(yprof_option, type, 8), AT(yprof_option, fallback, 16),
    AT(yprof_option, offset, 24), AT(yprof_option, help, 32), AT(yprof_option, choices, 40),
    AT(yprof_image, thread, 4), AT(yprof_image, pid, 8), AT(yprof_image, time, 16),
    AT(yprof_image, command, 24),
    IS(sizeof(yprof_progress), 16), AT(yprof_progress, total, 8),
    AT(yprof_source, start, 8), AT(yprof_source, read, 16), AT(yprof_source, image_began, 24),
    AT(yprof_source, image_ended, 32), AT(yprof_source, stop, 40),
    AT(yprof_sink, start, 8), AT(yprof_sink, write, 16), AT(yprof_sink, write_heap, 24),
    AT(yprof_sink, stop, 32),
    IS(sizeof(yprof_key), 16), AT(yprof_key, index, 8),
    IS(sizeof(yprof_chunk), 32), AT(yprof_chunk, data, 16), AT(yprof_chunk, size, 24),
    AT(yprof_store, create, 8), AT(yprof_store, put, 16), AT(yprof_store, commit, 24),
    AT(yprof_store, room, 32), AT(yprof_store, snapshot, 40), AT(yprof_store, get, 48),
    AT(yprof_store, list, 56), AT(yprof_store, release, 64),
    AT(yprof_section, key, 8), AT(yprof_section, title, 16), AT(yprof_section, text, 24),
    AT(yprof_section, ok, 32), AT(yprof_section, detail, 33), AT(yprof_section, group, 40),
    AT(yprof_section, style, 48), AT(yprof_section, rows, 56), AT(yprof_section, inverted, 64),
    AT(yprof_report, name, 8), AT(yprof_report, summary, 16), AT(yprof_report, sections, 24),
    AT(yprof_report, section_count, 32),
    AT(yprof_output, terminal, 8), AT(yprof_output, width, 12),
    AT(yprof_report_sink, flags, 8), AT(yprof_report_sink, render, 16),
    AT(yprof_exporter, write, 8),
    AT(yprof_plugin, size, 8), AT(yprof_plugin, name, 16), AT(yprof_plugin, summary, 24),
    AT(yprof_plugin, state_size, 32), AT(yprof_plugin, options, 40), AT(yprof_plugin, open, 48),
    AT(yprof_plugin, close, 56), AT(yprof_plugin, source, 64), AT(yprof_plugin, sink, 72),
    AT(yprof_plugin, store, 80), AT(yprof_plugin, report_sink, 88), AT(yprof_plugin, exporter, 96),
    AT(yprof_runtime, setting, 8), AT(yprof_runtime, channel, 16), AT(yprof_runtime, send, 24),
    AT(yprof_runtime, heap, 32), AT(yprof_runtime, allocated, 40), AT(yprof_runtime, freed, 48),
    AT(yprof_runtime, range_freed, 56), AT(yprof_runtime, all_freed, 64),
    AT(yprof_runtime, begin_own, 72), AT(yprof_runtime, end_own, 80),
    AT(yprof_runtime, sampled, 88), AT(yprof_runtime, move, 96),
    AT(yprof_runtime, reallocated, 104), AT(yprof_runtime, refuse, 112),

    IS(YPROF_INT, 0), IS(YPROF_FLOAT, 1), IS(YPROF_BOOL, 2), IS(YPROF_STRING, 3),
    IS(YPROF_STACK, 4), IS(YPROF_THREAD, 5),
    IS(YPROF_UNIT_NONE, 0), IS(YPROF_UNIT_COUNT, 1), IS(YPROF_UNIT_BYTES, 2),
    IS(YPROF_UNIT_TIME, 3), IS(YPROF_UNIT_DURATION, 4), IS(YPROF_UNIT_ADDRESS, 5),
    IS(YPROF_UNIT_RATIO, 6), IS(YPROF_UNIT_BYTES_PER_SECOND, 7),
    IS(YPROF_AMOUNT, 1),
    IS(YPROF_HEAP_NO_ADDRESSES, 1), IS(YPROF_HEAP_NO_SIZES, 2), IS(YPROF_HEAP_COLLECTED, 4),
    IS(YPROF_HEAP_RANGES, 8),
    IS(YPROF_ALLOCATED, 0), IS(YPROF_FREED, 1), IS(YPROF_RANGE_FREED, 2), IS(YPROF_ALL_FREED, 3),
    IS(YPROF_ALREADY_LIVE, 4), IS(YPROF_MOVING, 5), IS(YPROF_MOVED, 6), IS(YPROF_NOT_MOVED, 7),
    IS(YPROF_SCOPE_ALLOCATED, 8), IS(YPROF_SCOPE_FREED, 9), IS(YPROF_SCOPE_ALL_FREED, 10),
    IS(YPROF_READABLE, 1), IS(YPROF_WRITABLE, 2),
    IS(YPROF_BLOCKS_ALL, 0), IS(YPROF_BLOCKS_ALLOCATED, 1), IS(YPROF_BLOCKS_PEAK, 2),
    IS(YPROF_BLOCKS_LEAKED, 3), IS(YPROF_BLOCKS_UNFREED, 4),
    IS(YPROF_OPT_BOOL, 0), IS(YPROF_OPT_INT, 1), IS(YPROF_OPT_FLOAT, 2), IS(YPROF_OPT_BYTES, 3),
    IS(YPROF_OPT_TIME, 4), IS(YPROF_OPT_TEXT, 5),
    IS(YPROF_SECTION_TEXT, 0), IS(YPROF_SECTION_VALUE, 1), IS(YPROF_SECTION_TABLE, 2),
    IS(YPROF_SECTION_HISTOGRAM, 3), IS(YPROF_SECTION_SERIES, 4), IS(YPROF_SECTION_FLAME, 5),
    IS(YPROF_SECTION_CHECK, 6),
    IS(YPROF_INTERACTIVE, 1),
};
/* clang-format on */

Test(layout, is_that_of_the_abi)
{
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        cr_expect(facts[i].actual == facts[i].pinned, "%s is %zu, not %zu", facts[i].name,
                  facts[i].actual, facts[i].pinned);
}
