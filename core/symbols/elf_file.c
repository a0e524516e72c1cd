#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <yprof/support/memory.h>

/* `cp` rewrites a file in place, which shows through a mapping or makes it fault. So the user's
 * files are copied, unless they are so large that most of the copy would be wasted. */
enum { LARGEST_COPIED_FILE = 64 << 20 };

static bool stamp_file(int descriptor, file_stamp *stamp)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    *stamp = file_stamp_of(&status);
    return true;
}

static bool still_has_stamp(int descriptor, const file_stamp *expected)
{
    file_stamp now;
    return stamp_file(descriptor, &now) && memcmp(&now, expected, sizeof now) == 0;
}

int elf_file_descriptor(const char *path)
{
    /* Paths come from the program, and opening a device or a pipe can block or act. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool matches(Elf *elf, int descriptor, const module_identity *identity)
{
    if (!identity->build_id_size)
        return still_has_stamp(descriptor, &identity->stamp);
    const void *id = NULL;
    return dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)identity->build_id_size &&
           memcmp(id, identity->build_id, identity->build_id_size) == 0;
}

bool elf_file_is(int descriptor, const module_identity *identity)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const bool same = elf_kind(elf) == ELF_K_ELF && matches(elf, descriptor, identity);
    elf_end(elf);
    return same;
}

/* libelf reads a section when it is first asked for, which needs the descriptor. */
static void read_symbol_tables(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)) {
            elf_getdata(section, NULL);
            elf_strptr(elf, header.sh_link, 0);
        }
    }
    dwelf_elf_gnu_debuglink(elf, &(GElf_Word){0});
}

elf_file elf_file_read(int descriptor, const char *path, const module_identity *identity,
                       bool with_dwarf)
{
    elf_file file = {0};
    if (!stamp_file(descriptor, &file.stamp))
        return file;
    const bool is_system = is_system_path(path);
    const bool mapped = is_system || file.stamp.size > LARGEST_COPIED_FILE;
    file.elf = elf_begin(descriptor, mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
    file.mapped_path = mapped && !is_system ? yprof_copy(path) : NULL;
    const bool usable =
        elf_kind(file.elf) == ELF_K_ELF && (!identity || matches(file.elf, descriptor, identity));
    if (usable) {
        read_symbol_tables(file.elf);
        file.dwarf = with_dwarf ? dwarf_begin_elf(file.elf, DWARF_C_READ, NULL) : NULL;
        elf_cntl(file.elf, ELF_C_FDDONE);
    }
    if (!usable || !still_has_stamp(descriptor, &file.stamp))
        elf_file_close(&file);
    return file;
}

void elf_file_close(elf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    free(file->mapped_path);
    *file = (elf_file){0};
}

bool elf_file_rewritten(const elf_file *file)
{
    struct stat status;
    if (!file->mapped_path || stat(file->mapped_path, &status) != 0)
        return false;
    const file_stamp now = file_stamp_of(&status);
    return now.inode == file->stamp.inode && memcmp(&now, &file->stamp, sizeof now) != 0;
}
