#include "base/huge_heap.h"

#include <criterion/criterion.h>
#include <malloc.h>
#include <pthread.h>

#if !SANITIZED /* the sanitizers have their own malloc */
static void *ask_on_thread(void *unused)
{
    use_huge_heap();
    return unused;
}

Test(huge_heap, only_the_main_thread_changes_malloc)
{
    const size_t grown = mallinfo2().arena + (16 << 20);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, ask_on_thread, NULL), 0);
    pthread_join(thread, NULL);
    cr_assert_lt(mallinfo2().arena, grown);
    use_huge_heap();
    cr_assert_gt(mallinfo2().arena, grown);
}
#endif
