/* handler_allocates: a signal handler allocates while the main loop does. That is safe with the C
 * library's allocator only because each keeps to a size of its own, which is already cached. */
#include <signal.h>
#include <sys/time.h>

#include "case.h"

enum { SIGNALS = 500 };

static volatile sig_atomic_t handled;

SITE void site_handler(int number)
{
    (void)number;
    if (handled < SIGNALS) {
        churn(1, 211);
        handled++;
    }
}

int main(void)
{
    churn(1, 53);
    churn(1, 211);
    signal(SIGALRM, site_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (handled < SIGNALS)
        churn(1, 53);
    return 0;
}
