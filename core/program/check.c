#include "program/check.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "program/program.h"
#include "protocol/handshake.h"

enum { MAX_INTERPRETERS = 5, MAX_SHEBANG = 256 };

extern const ElfW(Ehdr) __ehdr_start; /* our own */

static const char *privilege_obstacle(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    if (file.st_mode & S_ISUID && file.st_uid != getuid())
        return "is setuid, so the loader keeps the profiler out; record it as its owner";
    if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != getgid())
        return "is setgid, so the loader keeps the profiler out; record it in its group";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so the loader keeps the profiler out; record it as root";
    return NULL;
}

static const char *loader_obstacle(Elf *elf, const char *path)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP)
            continue;
        const Elf_Data *name =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        const bool musl = name && memmem(name->d_buf, name->d_size, "ld-musl", strlen("ld-musl"));
        return musl ? "uses musl, and the profiler needs glibc" : NULL;
    }
    const char *file = basename(path);
    const bool is_loader = strcmp(file, "ld.so") == 0 || strstr(file, "ld-linux") == file;
    return is_loader ? NULL : "is statically linked, so the profiler cannot be loaded into it";
}

const char *format_obstacle(int file, const char *path)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    GElf_Ehdr header;
    const char *obstacle = NULL;
    if (elf && gelf_getehdr(elf, &header) &&
        (header.e_type == ET_EXEC || header.e_type == ET_DYN)) {
        if (header.e_ident[EI_CLASS] == ELFCLASS32)
            obstacle = "is a 32-bit program, and the profiler records only 64-bit ones";
        else if (header.e_machine != __ehdr_start.e_machine)
            obstacle = "is built for another kind of processor";
        else
            obstacle = loader_obstacle(elf, path);
    }
    elf_end(elf);
    return obstacle;
}

static bool read_interpreter(int file, char interpreter[MAX_SHEBANG])
{
    char line[MAX_SHEBANG] = "";
    return pread(file, line, sizeof line - 1, 0) > 0 && sscanf(line, "#! %255s", interpreter) == 1;
}

bool check_recordable(const char *path, yprof_error *error)
{
    char interpreter[MAX_SHEBANG];
    const char *obstacle = NULL;
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        const bool script = file >= 0 && read_interpreter(file, interpreter);
        if (!script)
            obstacle = privilege_obstacle(path) ?: file < 0 ? NULL : format_obstacle(file, path);
        if (file >= 0)
            close(file);
        if (!script)
            break;
        path = interpreter;
    }
    return !obstacle || yprof_fail(error, "%s %s", path, obstacle);
}

int cannot_start(const char *command, int failure, yprof_error *error)
{
    const char *cause = strerror(failure);
    if (failure == ENOENT && !strchr(command, '/'))
        cause = "command not found";
    else if (failure == ENOENT && access(command, F_OK) == 0)
        cause = "its interpreter is missing";
    yprof_fail(error, "cannot run %s: %s", command, cause);
    return failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* 0, or why exec would fail. */
static int exec_failure(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISREG(file.st_mode) ? 0 : S_ISDIR(file.st_mode) ? EISDIR : EACCES;
}

/* The file that execvp would run, to be freed; or NULL and why there is none. */
static char *find_command(const char *command, int *failure)
{
    if (strchr(command, '/')) {
        *failure = exec_failure(command);
        return *failure ? NULL : yprof_copy(command);
    }
    *failure = ENOENT;
    const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
    for (const char *end = ":"; *end; folders = end + 1) {
        end = strchrnul(folders, ':');
        char *path = yprof_format("%.*s%s%s", (int)(end - folders), folders,
                                  end == folders ? "" : "/", command);
        if (exec_failure(path) == 0)
            return path;
        if (exec_failure(path) == EACCES && access(path, F_OK) == 0)
            *failure = EACCES;
        free(path);
    }
    return NULL;
}

bool program_check(const char *command, int *status, yprof_error *error)
{
    int failure = 0;
    char *path = find_command(command, &failure);
    if (!path) {
        *status = cannot_start(command, failure, error);
        return false;
    }
    const bool recordable = check_recordable(path, error);
    free(path);
    if (!recordable)
        *status = STATUS_NOT_RECORDED;
    return recordable;
}
