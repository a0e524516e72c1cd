/* without_call NAME COMMAND...: runs the command as on a kernel that lacks that system call. */
#include <errno.h>
#include <string.h>

#include "recording/seccomp_rules.h"

int main(int count, char **arguments)
{
    EXPECT(count > 2);
    const int call = strcmp(arguments[1], "madvise") == 0       ? SYS_madvise
                     : strcmp(arguments[1], "close_range") == 0 ? SYS_close_range
                                                                : SYS_pidfd_open;
    install_filter((const int[]){call, -1}, SECCOMP_RET_ERRNO | ENOSYS, SECCOMP_RET_ALLOW, true);
    return execvp(arguments[2], arguments + 2);
}
