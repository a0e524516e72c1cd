/* Opens PLUGIN and calls its `run`. With GIVES_UP_MEMORY, it first loses the right to open its own
 * /proc/self/mem, as a server does that changes its user. */
#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "case.h"

int main(void)
{
#ifdef GIVES_UP_MEMORY
    /* The files of a process that cannot be dumped are root's. */
    EXPECT(prctl(PR_SET_DUMPABLE, 0) == 0);
    if (getuid() == 0) {
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct only_read[2] = {
            {1 << CAP_DAC_READ_SEARCH, 1 << CAP_DAC_READ_SEARCH}};
        EXPECT(prctl(PR_SET_KEEPCAPS, 1) == 0 && setuid(65534) == 0);
        syscall(SYS_capset, &header, only_read);
    }
    EXPECT(!fopen("/proc/self/mem", "r+"));
#endif
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    EXPECT(plugin);
    ((void (*)(void))dlsym(plugin, "run"))();
    return 0;
}
