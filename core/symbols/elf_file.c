#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <yprof/support/memory.h>

/* `cp` rewrites a file in place, which shows through a mapping or makes it fault. So the user's
 * files are copied, unless they are so large that the copy would cost too much time and memory. */
enum { MAX_COPIED_FILE = 4 << 20 };

static bool has_stamp(const struct stat *status, const file_stamp *expected)
{
    const file_stamp stamp = file_stamp_of(status);
    return memcmp(&stamp, expected, sizeof stamp) == 0;
}

static bool matches(Elf *elf, const struct stat *status, const module_identity *identity)
{
    if (!identity->build_id_size)
        return has_stamp(status, &identity->stamp);
    const void *id = NULL;
    return dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)identity->build_id_size &&
           memcmp(id, identity->build_id, identity->build_id_size) == 0;
}

elf_file elf_file_open(const char *path, const module_identity *identity)
{
    /* Paths come from the program, and opening a device or a pipe can block or act. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (elf_file){0};
    elf_file file = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
                     .stamp = file_stamp_of(&status)};
    if (file.descriptor < 0)
        return (elf_file){0};
    const bool may_change = !is_system_path(path);
    const bool copied = may_change && status.st_size <= MAX_COPIED_FILE;
    file.elf = elf_begin(file.descriptor, copied ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
    if (!file.elf) {
        close(file.descriptor);
        return (elf_file){0};
    }
    file.mapped_path = may_change && !copied ? realpath(path, NULL) : NULL;
    file.copied_bytes = copied ? file.stamp.size : 0;
    /* The whole file first: libelf leaks the sections that it has read before that. */
    if (elf_kind(file.elf) != ELF_K_ELF || !elf_rawfile(file.elf, NULL) ||
        fstat(file.descriptor, &status) != 0 || !has_stamp(&status, &file.stamp) ||
        (identity && !matches(file.elf, &status, identity)))
        elf_file_close(&file);
    return file;
}

static __thread bool reads_mapped_files;
static struct sigaction earlier_handler;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    const uintptr_t page = (uintptr_t)getpagesize();
    if (reads_mapped_files && info->si_code == BUS_ADRERR &&
        mmap((void *)((uintptr_t)info->si_addr & ~(page - 1)), page, PROT_READ,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
        return;
    sigaction(number, &earlier_handler, NULL);
    raise(number);
}

static void handle_bus_errors(void)
{
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_handler);
}

void elf_file_survive_truncation(bool on)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_bus_errors);
    reads_mapped_files = on;
}

void elf_file_finish_open(elf_file *file, bool with_dwarf)
{
    if (file->mapped_path)
        elf_file_survive_truncation(true);
    if (elf_file_rewritten(file))
        elf_file_close(file);
    if (!file->elf)
        return;
    if (with_dwarf)
        unpack_zstd_sections(file->elf, &file->unpacked);
    /* libdw learns from the descriptor where to look for the files that this one names. */
    file->dwarf = with_dwarf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->descriptor);
    file->descriptor = -1;
}

elf_file elf_file_map_again(const elf_file *file, const char *path)
{
    elf_file_survive_truncation(true);
    Elf *elf = elf_begin(file->descriptor, ELF_C_READ_MMAP, NULL);
    elf_cntl(elf, ELF_C_FDDONE);
    elf_file_survive_truncation(false);
    return (elf_file){elf, NULL, -1, elf && !is_system_path(path) ? yprof_copy(path) : NULL,
                      file->stamp};
}

elf_file elf_file_mini_debug_info(const elf_file *file)
{
    elf_file inner = {.descriptor = -1};
    inner.elf = unpack_mini_debug_info(file->elf, &inner.unpacked);
    return inner;
}

void elf_file_close(elf_file *file)
{
    if (file->elf && file->descriptor >= 0)
        close(file->descriptor);
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file->mapped_path);
    YPROF_EACH (buffer, &file->unpacked)
        free(*buffer);
    YPROF_RELEASE(&file->unpacked);
    *file = (elf_file){0};
}

bool elf_file_rewritten(const elf_file *file)
{
    struct stat status;
    return file->mapped_path && stat(file->mapped_path, &status) == 0 &&
           status.st_ino == file->stamp.inode && !has_stamp(&status, &file->stamp);
}
