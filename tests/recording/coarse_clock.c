/* Preloaded, it gives yprof a machine whose clock is not the processor's counter, and moves only
 * once a millisecond. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_nsec -= time->tv_nsec % 1000000;
    return result;
}

FILE *fopen(const char *path, const char *mode)
{
    __typeof__(&fopen) next = (__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen");
    return next(strstr(path, "current_clocksource") ? "/dev/null" : path, mode);
}
