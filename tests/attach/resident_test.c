#include "attach/commands.h"
#include "resident/cases.h"

Test(resident, leaves_older_blocks_with_the_free_space)
{
    require_ptrace();
    shell_ok(AWAIT "mkfifo input; " CASES " pinned wait < input > output & exec 7> input; "
                   "await grep -q ready output && "
                   "yprof record -q -o t.yprof --pid $! --duration 100ms 7>&-");
    json_t *found = report("resident", "");
    cr_assert_str_eq(json_text_at(found, "tables.causes.0.cause"), "older memory or free space");
    assert_mib(json_int_at(found, "tables.causes.0.bytes"), 30, 36);
    assert_contains(json_text_at(found, "text.1"), "before yprof attached");
}
