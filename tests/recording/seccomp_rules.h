/* Small seccomp filters for the test programs. */
#ifndef TESTS_RECORDING_SECCOMP_RULES_H
#define TESTS_RECORDING_SECCOMP_RULES_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "heap_cases/case.h"

/* The calls, up to a negative one, get `listed`, and all others `rest`. */
static inline void install_filter(const int *calls, unsigned listed, unsigned rest, bool by_prctl)
{
    struct sock_filter rules[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
    unsigned short count = 1;
    for (; *calls >= 0; calls++) {
        rules[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, *calls, 0, 1);
        rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
    }
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, rest);
    const struct sock_fprog filter = {count, rules};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (by_prctl)
        EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
    else
        EXPECT(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) ==
               0);
}

#endif
