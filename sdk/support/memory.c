#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <yprof/support/array.h>

enum { STATUS_FAILED = 125, PAGE = 4096, HUGE_PAGE = 2 << 20 };

void *yprof_allocated(void *memory)
{
    if (!memory) {
        struct rlimit limit;
        if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
            fprintf(stderr, "yprof: out of memory (ulimit -v is %ju)\n",
                    (uintmax_t)limit.rlim_cur / 1024);
        else
            fputs("yprof: out of memory\n", stderr);
        _exit(STATUS_FAILED);
    }
    return memory;
}

/* Large tables are touched at random, where small pages cost a fault and a TLB miss each. */
static void *prefer_huge_pages(char *memory, size_t size)
{
    if (size >= 2 * (size_t)HUGE_PAGE) {
        const size_t into_page = (uintptr_t)memory % PAGE;
        madvise(memory - into_page, size + into_page, MADV_HUGEPAGE);
    }
    return memory;
}

void *yprof_zeroed(size_t count, size_t size)
{
    return prefer_huge_pages(yprof_allocated(calloc(count ? count : 1, size ? size : 1)),
                             count * size);
}

void *yprof_written_zeros(size_t count, size_t size)
{
    volatile char *memory = yprof_zeroed(count, size);
    for (size_t at = 0; at < count * size; at += PAGE)
        memory[at] = 0;
    return (void *)memory;
}

void *yprof_reallocate(void *old, size_t count, size_t size)
{
    return prefer_huge_pages(yprof_allocated(reallocarray(old, count ? count : 1, size)),
                             count * size);
}

char *yprof_copy(const char *text)
{
    return yprof_allocated(strdup(text));
}

char *yprof_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return yprof_allocated(length < 0 ? NULL : text);
}

void *yprof_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = YPROF_MAX(wanted, *capacity ? *capacity * 2 : 8);
    return yprof_reallocate(items, *capacity, item_size);
}

void *yprof_array_resize(void *items, size_t *count, size_t *capacity, size_t wanted,
                         size_t item_size)
{
    if (!items || wanted > *capacity)
        items = yprof_array_grow(items, capacity, wanted, item_size);
    if (wanted > *count)
        memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return items;
}
