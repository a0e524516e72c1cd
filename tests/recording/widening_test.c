/* When the host takes further threads, on machines of any size. */
#include "protocol/shared_layout.h"
#include "rings/widening.h"
#include "support/shell.h"

TestSuite(widening, .timeout = 300);

enum { MS = 1000000, FULL = RING_WORDS - 10 };

static bool drain(widening *self, int64_t time, uint32_t first_ring, uint32_t second_ring)
{
    backlog waiting = {0};
    backlog_add(&waiting, first_ring, RING_WORDS);
    backlog_add(&waiting, second_ring, RING_WORDS);
    return widening_update(self, &waiting, time);
}

Test(widening, several_busy_rings_widen_the_drain_that_finds_them)
{
    widening host = {.max_threads = 2};
    cr_assert(!drain(&host, 0, RING_WORDS / 4, RING_WORDS / 4));
    /* Each of these drains takes a second, as in a slow host. */
    for (int64_t second = 1; second < 4; second++)
        cr_assert(drain(&host, second * 1000 * MS, RING_WORDS / 2, RING_WORDS / 4));
}

Test(widening, one_ring_widens_the_host_only_if_it_fills_again)
{
    widening host = {.max_threads = 4};
    cr_assert(!drain(&host, 0, FULL, 0));
    cr_assert(!drain(&host, MS, RING_WORDS / 2, 0));
    cr_assert(!drain(&host, 2L * MS, FULL, 0));
    cr_assert(drain(&host, 3L * MS, FULL, 0));
}

Test(widening, the_host_narrows_once_it_has_kept_up_for_a_while)
{
    widening host = {.max_threads = 8};
    cr_assert(drain(&host, 0, FULL, FULL));
    cr_assert(drain(&host, 199L * MS, 100, 100));
    cr_assert(!drain(&host, 200L * MS, 100, 100));
}

Test(widening, threads_need_a_processor_to_run_on)
{
    widening one = {.max_threads = 1};
    widening two = {.max_threads = 2};
    for (int64_t time = 0; time < 3; time++)
        cr_assert(!drain(&two, time, FULL, 0) && !drain(&one, time, FULL, FULL));
}
