#include "runtime/incompatible.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const ElfW(Ehdr) __ehdr_start; /* our own */

static bool read_at(long file, void *data, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, file, data, size, offset) == (long)size;
}

static bool uses_musl(long file, const ElfW(Ehdr) * header)
{
    ElfW(Phdr) segment;
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (!read_at(file, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return false;
        char name[256];
        if (segment.p_type == PT_INTERP)
            return segment.p_filesz <= sizeof name &&
                   read_at(file, name, segment.p_filesz, segment.p_offset) &&
                   memmem(name, segment.p_filesz, "ld-musl", strlen("ld-musl"));
    }
    return false;
}

bool is_incompatible_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    const long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ElfW(Ehdr) header;
    const bool incompatible =
        read_at(file, &header, sizeof header, 0) && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
        (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
         header.e_machine != __ehdr_start.e_machine || uses_musl(file, &header));
    syscall(SYS_close, file);
    return incompatible;
}
