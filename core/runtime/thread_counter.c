#include "runtime/thread_counter.h"

#include <errno.h>
#include <sys/prctl.h>

#include "runtime/raw_calls.h"
#include "runtime/writer_pool.h"

/* In a program that yprof started, the hook on prctl tells of the setting, and no thread asks. */
static __thread struct {
    uint32_t attachment;
    bool is_off;
} asked __attribute__((tls_model("initial-exec")));

__attribute__((noinline)) static void ask_kernel(void)
{
    const int error = errno;
    int setting = PR_TSC_ENABLE;
    if (sandbox_allows(CALLS_COUNTER_SETTING))
        unfollowed_prctl(PR_GET_TSC, (uintptr_t)&setting);
    errno = error;
    asked.is_off = setting == PR_TSC_SIGSEGV;
    atomic_signal_fence(memory_order_seq_cst);
    asked.attachment = attachments;
}

bool thread_has_counter(void)
{
    if (__builtin_expect(asked.attachment != attachments, false))
        ask_kernel();
    return !asked.is_off;
}

void stop_counter_if_thread_lacks_it(process_image *image)
{
    if (thread_has_counter() || image->shared->counts_stamps)
        return;
    /* The stamps that follow start from one last reading. */
    unfollowed_prctl(PR_SET_TSC, PR_TSC_ENABLE);
    writer_pool_stop_using_counter(image);
    unfollowed_prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
}
