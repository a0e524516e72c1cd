"""Types at an interactive shell that runs yprof, and fails unless it behaves as for any job."""
import os
import pty
import select
import sys

shell, terminal = pty.fork()
if shell == 0:
    os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], dict(os.environ, PS1="prompt> "))
seen = b""


def expect(text):
    global seen
    while text not in seen:
        if not select.select([terminal], [], [], 30)[0]:
            os.kill(shell, 9)
            sys.exit(f"expected {text} after {seen}")
        seen += os.read(terminal, 4096)
    before, seen = seen.split(text, 1)
    return before


def log_message(keys, answer):
    os.write(terminal, keys)
    return expect(answer)


expect(b"prompt> ")
log_message(b"yprof record -q -o job.yprof -- sed s/in/out/\nin1\n", b"out1")
log_message(b"\x1a", b"Stopped")
expect(b"prompt> ")
log_message(b"fg\n", b"s/in/out/")
log_message(b"in2\n", b"out2")
log_message(b"\x03", b"prompt> ")
log_message(b"echo status $?\n", b"status 130")

log_message(b"yprof record -q -o shell.yprof -- env PS1='inner''> ' bash --norc --noediting\n", b"inner> ")
log_message(b"suspend\n", b"Stopped")
expect(b"prompt> ")
log_message(b"fg\n", b"inner> ")
log_message(b"exit 7\n", b"prompt> ")
log_message(b"echo status $?\n", b"status 7")

log_message(b"yprof record -q -o own.yprof -- sh -c 'echo $$ >pid; kill -STOP $$; /bin/echo went\\ on'\n", b"Stopped")
expect(b"prompt> ")
log_message(b"kill -CONT $(cat pid)\n", b"went on")

log_message(b"yprof record -q -o left.yprof -- sh -c 'sleep 100 & echo $! >left; exit 6'\n", b"waiting")
expect(b"sleep 100")
log_message(b"\x03", b"prompt> ")
log_message(b"echo status $?; kill $(cat left); echo killed $?\n", b"status 6")
expect(b"killed 0")
os.write(terminal, b"exit\n")
os.waitpid(shell, 0)
