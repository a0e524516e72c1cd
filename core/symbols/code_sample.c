#include "symbols/code_sample.h"

#include <unistd.h>
#include <yprof/support/memory.h>

enum { SMALLEST_PAGE = 4096 };

code_sample code_sample_take(int memory, uint64_t address)
{
    const uint64_t offset = address % SMALLEST_PAGE;
    const uint64_t before = YPROF_MIN(offset, CODE_SAMPLE_BYTES / 2);
    const uint64_t after = YPROF_MIN(SMALLEST_PAGE - offset, CODE_SAMPLE_BYTES / 2);
    code_sample sample = {0};
    const bool read = pread(memory, sample.bytes, before + after, (off_t)(address - before)) > 0;
    return read ? sample : (code_sample){0};
}

code_match code_sample_compare(const code_sample *before, int memory, uint64_t address)
{
    const code_sample now = code_sample_take(memory, address);
    int known = 0;
    int present = 0;
    int changed = 0;
    for (int i = 0; i < CODE_SAMPLE_BYTES; i++) {
        known += before->bytes[i] != 0;
        present += now.bytes[i] != 0;
        changed += before->bytes[i] && before->bytes[i] != now.bytes[i];
    }
    if (!known || !present)
        return CODE_UNREADABLE;
    return changed * 6 <= known ? CODE_SAME : changed * 2 <= known ? CODE_SIMILAR : CODE_DIFFERENT;
}
