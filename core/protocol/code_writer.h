/* Changes this process's own code. */
#ifndef CORE_PROTOCOL_CODE_WRITER_H
#define CORE_PROTOCOL_CODE_WRITER_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A descriptor to close, or -1, which code_write takes too. */
static inline int code_writer_open(void)
{
    return open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
}

/* Through /proc no page is ever both writable and executable. But a process that has changed its
 * user or its root cannot open that file, and a kernel may forbid such writes. Then, with
 * `may_unprotect`, the page is made writable for a moment. */
static inline bool code_write(int writer, bool may_unprotect, uintptr_t address, const void *bytes,
                              size_t size)
{
    if (writer >= 0 && pwrite(writer, bytes, size, (off_t)address) == (ssize_t)size)
        return true;
    const size_t before = address % (size_t)getpagesize();
    void *page = (void *)(address - before);
    if (!may_unprotect || mprotect(page, before + size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    memcpy((void *)address, bytes, size);
    mprotect(page, before + size, PROT_READ | PROT_EXEC);
    return true;
}

#endif
