/* Pieces of shell commands that the tests of attaching share. */
#ifndef TESTS_ATTACH_COMMANDS_H
#define TESTS_ATTACH_COMMANDS_H

#include <unistd.h>

#include "recording/commands.h"

/* `serve COMMAND...` starts a program in the background, waits for its first line and sets $pid.
 * `ask LETTER` sends it one, and prints the line that it answers.
 * `attach FLAG...` returns once yprof, as $host, records $pid into t.yprof; `detach` ends that. */
#define FUNCTIONS                                                                                  \
    AWAIT "set -e; "                                                                               \
          "serve() { rm -f in out; mkfifo in out; \"$@\" <in >out & pid=$!; "                      \
          "exec 7>in 8<out; read -t 60 -u 8; }; "                                                  \
          "trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT; "                                   \
          "ask() { echo -n $1 >&7; read -t 60 -u 8 line; echo \"$line\"; }; "                      \
          "attach() { : >log; $as yprof record -f -o t.yprof --pid $pid \"$@\" 2>log 7>&- & "      \
          "host=$!; await test -s log; grep -q 'attached to' log || { cat log >&2; false; }; }; "  \
          "detach() { kill $host; wait $host; }; "

#define COUNTED "\"$PROGRAMS/counted\""

/* Runs a command as a user who owns nothing. */
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups"

/* Copies yprof and `counted` to where that user can run them, and puts them first on the PATH. */
#define COPY_FOR_NOBODY                                                                            \
    "mkdir -p copy/bin; cp -rL \"$BUILD\"/{lib,share} copy; "                                      \
    "cp \"$BUILD/bin/yprof\" " COUNTED " copy/bin; chmod -R a+rwX .; PATH=$PWD/copy/bin:$PATH; "

static inline void require_root(void)
{
    if (geteuid() != 0)
        cr_skip_test("only root can run a program as another user");
}

/* The tests' processes are not descendants of yprof. */
static inline void require_ptrace(void)
{
    if (geteuid() != 0 && shell("grep -qs '[123]' /proc/sys/kernel/yama/ptrace_scope").status == 0)
        cr_skip_test("kernel.yama.ptrace_scope forbids attaching");
}

#endif
