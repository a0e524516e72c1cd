#include "support/shell.h"

/* More workers than the `proc` source looks at in one tick. */
Test(resident, an_idle_worker_that_wakes_is_sampled)
{
    write_file("drive.sh",
               AWAIT "holds() { [[ $(yprof query t.yprof \"$1\") == true ]]; }\n"
                     "await holds 'trace.processes:count() > 100 and trace:info().duration > "
                     "trace.processes:rows()[101].time + 300000000' || exit\n"
                     "echo grow\n"
                     "await holds 'trace.counters:max(\"value\") > 64 << 20'\n");
    shell_ok(
        "mkfifo orders; bash drive.sh > orders 2>log & "
        "yprof record -q -o t.yprof -- \"$PROGRAMS/idle_workers\" 100 'cat orders' && wait $!");
    assert_int(shell_int("yprof query t.yprof "
                         "'trace.counters:where{value = {min = 64 << 20}}:group(\"pid\"):count()'"),
               1);
}
