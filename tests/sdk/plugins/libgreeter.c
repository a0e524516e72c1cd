/* Injected by greetings.c: sends the shared word through the rings, and a byte through a FIFO. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <yprof/runtime.h>

__attribute__((constructor)) static void greet(void)
{
    const yprof_runtime *runtime = yprof_runtime_find();
    const char *word = runtime->setting("greetings.word");
    runtime->send(runtime->channel("greetings"), word, strlen(word), YPROF_CALLER);
    const char *fifo = getenv("GREETINGS_FIFO");
    const int fd = fifo ? open(fifo, O_WRONLY) : -1;
    if (fd < 0 || write(fd, "!", 1) != 1)
        _exit(1);
    close(fd);
}
