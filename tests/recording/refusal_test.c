/* What cannot be recorded is named, and what does not belong is kept out. */
#include <unistd.h>

#include "recording/commands.h"

TestSuite(refusal, .timeout = 300);

static void assert_not_started(const char *program, int status, const char *cause)
{
    const outcome run = shell(RECORD "-- %s", program);
    assert_int(run.status, status);
    assert_contains(run.err, cause);
}

/* By itself, then through fork and exec, vfork and exec, and exec alone. */
static void assert_refused(const char *program, const char *cause)
{
    assert_not_started(program, 125, cause);
    const char *const parents[] = {"bash -c '\"$0\"; exit'", "sh -c '\"$0\"; exit'", "env"};
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
        const outcome run = shell(RECORD "-- %s %s", parents[i], program);
        assert_int(run.status, shell("%s %s", parents[i], program).status);
        cr_assert_null(strstr(run.err, "ld.so"), "%s", run.err);
        assert_incomplete(cause);
    }
}

Test(refusal, what_cannot_start)
{
    write_file("plain", "text");
    write_file("script", "#!/nonexistent\n");
    shell_ok("chmod +x script");
    assert_not_started("nonexistent", 127, "command not found");
    assert_not_started("./plain", 126, "Permission denied");
    assert_not_started("/", 126, "Is a directory");
    assert_not_started("./script", 127, "interpreter is missing");
}

Test(refusal, static_programs)
{
    assert_refused("\"$PROGRAMS/static_baseline\"", "static_baseline is statically linked");
    shell_ok("echo \"#!$PROGRAMS/static_baseline\" >script; chmod +x script");
    assert_not_started("./script", 125, "static_baseline is statically linked");
}

Test(refusal, a_static_child_started_past_the_library)
{
    if (shell("sh -c 'read a b c d newest </proc/loadavg; test $newest -ge $$'").status != 0)
        cr_skip_test("/proc/loadavg has no newest pid");
    shell_ok("echo 'int getchar(void); int main(void) { getchar(); }' | cc -static -x c -o "
             "static_child -");
    shell_ok(
        "for try in $(seq 600); do sleep 0.1; "
        "yprof query t.yprof 'table.concat(trace:info().reasons)' | grep -q static_child && break; "
        "done | " RECORD "-- \"$PROGRAMS/raw_spawn\" ./static_child");
    assert_incomplete("static_child is statically linked");
}

#ifdef __x86_64__
Test(refusal, programs_of_32_bits)
{
    shell_ok("cc -m32 -pie -nostdlib -o old \"$SOURCE/tests/recording/exit_32.c\"");
    assert_not_started("./old", 125, "old is a 32-bit program");
    if (shell("./old").status == 0)
        assert_refused("./old", "old is a 32-bit program");
}
#endif

Test(refusal, programs_for_musl)
{
    /* The usual loader stands in, so it is the variable that shows whether musl's would fail. */
    shell_ok(
        "ln -s $(ldd /bin/sh | awk '/ld-linux/ { print $1 }') ld-musl.so.1 && "
        "echo 'char *getenv(const char *); int main(void) { return !!getenv(\"LD_PRELOAD\"); }' | "
        "cc -Wl,--dynamic-linker=$PWD/ld-musl.so.1 -x c -o other -");
    assert_refused("./other", "other uses musl");
}

Test(refusal, sanitized_programs)
{
    shell_ok("echo 'int main(void) { return 0; }' | cc -fsanitize=address -x c -o checked -");
    assert_refused("./checked", "checked is built with a sanitizer");
}

Test(refusal, setuid_programs)
{
    if (getuid() == 0) {
        shell_ok("cp \"$PROGRAMS/baseline\" theirs && chown 65534 theirs && chmod u+s theirs");
        assert_refused("./theirs", "theirs is setuid");
    } else {
        require_command("su");
        assert_not_started("su --version", 125, "su is setuid");
    }
}

Test(refusal, a_fork_that_cannot_reach_the_host)
{
    shell_ok(RECORD "-- \"$PROGRAMS/no_descriptors\"");
    assert_incomplete("started a process that could not reach");
    shell_ok(RECORD "-- \"$PROGRAMS/no_descriptors\" 'exit 0'");
    assert_incomplete("started a process that could not reach");
}

Test(refusal, a_program_that_cannot_reach_the_host)
{
    shell_ok(RECORD "-- env YPROF_SESSION=0 \"$PROGRAMS/baseline\"");
    assert_incomplete("baseline never reached the profiler");
}

Test(refusal, a_child_killed_as_it_starts_is_not_missed)
{
    shell_ok(RECORD "-- bash -c 'for i in $(seq 100); do sleep 9 & kill -KILL $!; done; wait'");
    assert_complete();
}

Test(refusal, a_process_from_outside_the_tree)
{
    shell_ok(START("", "service") "env $(tr '\\0' '\\n' </proc/$pid/environ | "
                                  "grep -E '^(LD_PRELOAD|YPROF_SESSION)=') \"$PROGRAMS/baseline\" "
                                  "&& echo >&7 && wait $host");
    assert_int(query_int("trace.processes:count()"), 1);
    assert_complete();
}

Test(refusal, the_environment_is_not_stored)
{
    shell_ok("PASSWORD=swordfish " RECORD "-- true");
    assert_int(query_int("trace.processes:where{command={contains=\"swordfish\"}}:count()"), 0);
    cr_assert_str_eq(shell_ok("stat -c %%a t.yprof"), "600\n");
}

Test(refusal, a_program_that_writes_over_its_rings)
{
    const int shares[] = {1, 10, 100, 1000};
    for (int seed = 0; seed < 4; seed++) {
        const char *printed =
            shell_ok(RECORD "-- \"$PROGRAMS/corrupter\" %d %d", seed, shares[seed]);
        cr_assert_str_eq(printed, "survived\n");
        shell_ok("yprof report t.yprof");
    }
    assert_incomplete("wrote over the profiler's buffers");
}
