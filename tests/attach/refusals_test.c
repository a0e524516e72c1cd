#include "attach/commands.h"

TestSuite(refusals, .timeout = 600, .init = require_ptrace);

/* After `setup`, attaching to $pid fails, writes no store, and leaves the program answering. */
static void assert_refused(const char *setup, const char *cause, const char *remedy)
{
    const outcome result =
        shell(FUNCTIONS "%s; $as yprof record -o no.yprof --pid $pid --duration 1ms || echo $?; "
                        "test ! -e no.yprof; kill -CONT $pid; ask c >/dev/null",
              setup);
    cr_assert_eq(result.status, 0, "%s", result.err);
    cr_assert_str_eq(result.out, "125\n", "%s", result.err);
    assert_contains(result.err, cause);
    assert_contains(result.err, remedy);
}

Test(refusals, bad_command_lines)
{
    static const char *const cases[][2] = {
        {"--pid redis", "is not a process id"},
        {"--pid 0", "is not a process id"},
        {"--pid -1", "is not a process id"},
        {"--pid 4294967297", "is not a process id"},
        {"--pid \"$$ $$\"", "name one process"},
        {"--pid $$ -- true", "--pid takes one process, and no program"},
        {"--pid 2147483647", "no such process"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome result = shell("yprof record %s", cases[i][0]);
        cr_assert_neq(result.status, 0);
        assert_contains(result.err, cases[i][1]);
    }
    assert_contains(shell("exec yprof record --pid $$").err, "yprof itself");
    write_file("s.lua", "return require 'yprof'.session { attach = 2147483647, run = { 'true' } }");
    assert_contains(shell("yprof-host -c s.lua").err, "has no `run`");
}

Test(refusals, a_thread)
{
    assert_refused("serve " COUNTED "; pid=$(ls /proc/$pid/task | grep -vx $pid)", "is a thread",
                   "name its process");
}

Test(refusals, static_program)
{
    assert_refused("serve \"$PROGRAMS/counted_static\"", "statically linked", "linked dynamically");
}

Test(refusals, hooks_by_name)
{
    assert_refused("serve " COUNTED "; yprof() { command yprof \"$@\" --set malloc.hooks=names; }",
                   "is already running", "leave out malloc.hooks=names");
}

Test(refusals, stopped)
{
    assert_refused("serve " COUNTED "; kill -STOP $pid; await grep -q stopped /proc/$pid/status",
                   "it is stopped", "kill -CONT");
}

Test(refusals, no_free_descriptor)
{
    assert_refused("serve " COUNTED "; prlimit --pid $pid --nofile=3", "used up its descriptors",
                   "prlimit");
}

Test(refusals, empty_root)
{
    require_root();
    assert_refused("mkdir jail; serve " COUNTED "; ask j >&2", "cannot read yprof's libraries",
                   "mount /proc");
}

Test(refusals, already_traced)
{
    require_command("strace");
    assert_refused("serve " COUNTED "; strace -qq -o /dev/null -p $pid & "
                   "await grep -q \"TracerPid:.$!\" /proc/$pid/status",
                   "already traced by pid", "(strace -qq");
}

Test(refusals, already_recorded)
{
    assert_refused("serve " COUNTED "; attach", "already being recorded by yprof", "stop that");
}

Test(refusals, runtime_of_another_build)
{
    assert_refused("cp \"$PROGRAMS/libother_runtime.so\" libyprof_runtime.so; "
                   "serve env LD_PRELOAD=$PWD/libyprof_runtime.so " COUNTED,
                   "another build of yprof", "restart the process");
}

Test(refusals, deadly_seccomp_filter)
{
    assert_refused("serve " COUNTED "; ask s >&2", "seccomp filter", "yprof");
}

Test(refusals, another_user)
{
    require_root();
    assert_refused(COPY_FOR_NOBODY "serve counted; as='" AS_NOBODY "'", "another user (root",
                   "run yprof as root");
}

/* An undumpable process is denied as Yama denies it, and the setting is a stand-in. */
static void assert_denied(const char *scope, const char *cause, const char *remedy)
{
    require_root();
    if (shell("unshare -m true").status != 0)
        cr_skip_test("cannot make a mount namespace");
    write_file("as", "mount -t tmpfs none /proc/sys/kernel; mkdir /proc/sys/kernel/yama\n"
                     "echo $1 >/proc/sys/kernel/yama/ptrace_scope; shift\n"
                     "exec " AS_NOBODY " \"$@\"\n");
    char setup[1024];
    snprintf(setup, sizeof setup,
             COPY_FOR_NOBODY "serve " AS_NOBODY " counted; ask u >&2; as='unshare -m sh as %s'",
             scope);
    assert_refused(setup, cause, remedy);
}

Test(refusals, undumpable)
{
    assert_denied("0", "undumpable", "run yprof as root");
}

Test(refusals, ptrace_scope)
{
    assert_denied("1", "ptrace_scope is 1", "sysctl kernel.yama.ptrace_scope=0");
}

Test(refusals, ptrace_scope_for_good)
{
    assert_denied("3", "ptrace_scope is 3", "start the program under yprof");
}
