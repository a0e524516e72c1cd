#include "symbols/compressed.h"

#include <lzma.h>
#include <zstd.h>

/* ELFCOMPRESS_ZSTD, which glibc has only from 2.37. */
enum { COMPRESSED_WITH_ZSTD = 2 };

/* More means a damaged file. */
#define MAX_SECTION (UINT64_C(16) << 30)
#define MAX_MINI_DEBUG_INFO (UINT64_C(1) << 30)

Elf_Scn *section_named(Elf *elf, const char *name)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (found && header.sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static void unpack_section(Elf *elf, Elf_Scn *section, buffer_list *buffers)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
        !gelf_getchdr(section, &packed) || packed.ch_type != COMPRESSED_WITH_ZSTD ||
        packed.ch_size > MAX_SECTION)
        return;
    Elf_Data *data = elf_getdata(section, NULL);
    const size_t start = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    void *bytes = malloc(packed.ch_size); /* the size may be a lie, so this may fail */
    if (!bytes || ZSTD_decompress(bytes, packed.ch_size, (const char *)data->d_buf + start,
                                  data->d_size - start) != packed.ch_size) {
        free(bytes);
        return;
    }
    YPROF_PUSH(buffers, bytes);
    data->d_buf = bytes;
    data->d_type = ELF_T_BYTE;
    data->d_size = header.sh_size = packed.ch_size;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
}

void unpack_zstd_sections(Elf *elf, buffer_list *buffers)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        unpack_section(elf, section, buffers);
}

Elf *unpack_mini_debug_info(Elf *elf, buffer_list *buffers)
{
    const Elf_Data *packed = elf_rawdata(section_named(elf, ".gnu_debugdata"), NULL);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_auto_decoder(&stream, MAX_MINI_DEBUG_INFO, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    uint8_t *bytes = NULL;
    lzma_ret result = LZMA_OK;
    for (size_t size = 8 * packed->d_size + 1; result == LZMA_OK && size < MAX_MINI_DEBUG_INFO;
         size *= 2) {
        bytes = yprof_reallocate(bytes, size, 1);
        stream.next_out = bytes + stream.total_out;
        stream.avail_out = size - stream.total_out;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    const size_t size = stream.total_out;
    lzma_end(&stream);
    YPROF_PUSH(buffers, bytes);
    return result == LZMA_STREAM_END ? elf_memory((char *)bytes, size) : NULL;
}
