/* Leaks a block, prints its pid and waits for a line. Then it allocates more than a ring holds, and
 * says so before and after. */
#include "heap_cases/case.h"

LEAKING_SITE(site_before, 6007)

SITE void site_after(void)
{
    churn(500000, 59);
}

int main(void)
{
    site_before();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    char line[64];
    EXPECT(read(STDIN_FILENO, line, sizeof line) > 0);
    dprintf(STDOUT_FILENO, "serving\n");
    site_after();
    dprintf(STDOUT_FILENO, "served\n");
    return 0;
}
