#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/large_stack.h"
#include "base/log.h"
#include "cli/commands.h"
#include "session/interrupts.h"
#include "session/session.h"

/* Keeps the host's own files off closed standard descriptors, which the program finds closed. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            _exit(STATUS_BAD_INPUT);
}

static int flushed(int status)
{
    if (fflush(stdout) == 0 || errno == EPIPE)
        return status;
    log_message("cannot write standard output: %s", strerror(errno));
    return status ? status : STATUS_BAD_INPUT;
}

static void print_commands(FILE *to)
{
    fputs(
        "yprof records every allocation of a program, and its frames, and answers questions about "
        "them.\n\nUsage: yprof COMMAND [FLAG...] ...\n\nCommands:\n",
        to);
    for (const command *each = yprof_commands; each->name; each++)
        fprintf(to, "  %-11s%s\n", each->name, each->summary);
    fputs("\nExamples:\n"
          "  yprof record -o game.yprof -- ./game --level 3\n"
          "  yprof report peak game.yprof\n"
          "  yprof report leaks game.yprof\n"
          "\nFor more: yprof COMMAND --help, yprof --version, man yprof\n",
          to);
}

static void print_help(const command *chosen)
{
    printf("Usage: %s\n\n%s\n\nFlags:\n", chosen->usage, chosen->about);
    flags_print(chosen->flags);
    printf("\nExamples:\n%s", chosen->examples);
}

static bool check_operands(const command *chosen, const invocation *call, yprof_error *error)
{
    if (call->operand_count > chosen->max_operands)
        return yprof_fail(error, "unexpected \"%s\"; usage: %s",
                          call->operands[chosen->max_operands], chosen->usage);
    if (call->operand_count < chosen->min_operands && !call->values[FLAG_PID])
        return yprof_fail(error, "%s; usage: %s",
                          chosen->max_operands == SIZE_MAX ? "no program to run"
                                                           : "too few arguments",
                          chosen->usage);
    return true;
}

static bool perform(const command *chosen, invocation *call, int *status, yprof_error *error)
{
    if (call->values[FLAG_HELP]) {
        print_help(chosen);
        return true;
    }
    if (!check_operands(chosen, call, error))
        return false;
    if (chosen->run) {
        *status = chosen->run(call);
        return true;
    }
    if (!chosen->build(call, error))
        return false;
    *status = session_run(&call->plan);
    return true;
}

static int run_command(const command *chosen, int argc, char **argv)
{
    fill_standard_descriptors();
    ignore_write_signals();
    invocation call = {.plan = {.script = script_new()}};
    yprof_error error;
    int status = STATUS_OK;
    if (!flags_parse(&call, chosen->flags, chosen->max_operands == SIZE_MAX, argc, argv, &error) ||
        !perform(chosen, &call, &status, &error)) {
        log_message("%s", error.text);
        status = STATUS_BAD_INPUT;
    }
    plan_release(&call.plan);
    YPROF_RELEASE(&call.reports);
    string_list_release(&call.debug_folders);
    status = flushed(status);
    interrupts_reraise();
    return status;
}

static bool prints_version(int argc, char **argv)
{
    return argc == 2 && strcmp(argv[1], "--version") == 0 && puts("yprof " YPROF_VERSION) >= 0;
}

static int host_main(int argc, char **argv)
{
    return prints_version(argc, argv) ? flushed(STATUS_OK) : run_command(&host_command, argc, argv);
}

static int commands_main(int argc, char **argv)
{
    if (prints_version(argc, argv))
        return flushed(STATUS_OK);
    const bool help = argc > 1 && (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
                                   strcmp(argv[1], "-h") == 0);
    if (argc <= 1 + help) {
        print_commands(help ? stdout : stderr);
        return help ? flushed(STATUS_OK) : STATUS_BAD_INPUT;
    }
    const char *name = argv[1 + help];
    for (const command *each = yprof_commands; each->name; each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        if (!help)
            return run_command(each, argc - 1, argv + 1);
        print_help(each);
        return flushed(STATUS_OK);
    }
    string_list valid = {0};
    for (const command *each = yprof_commands; each->name; each++)
        YPROF_PUSH(&valid, yprof_copy(each->name));
    yprof_error error;
    fail_unknown(&error, "command", name, &valid);
    log_message("%s", error.text);
    return STATUS_BAD_INPUT;
}

typedef struct main_call {
    int (*main)(int argc, char **argv);
    int argc;
    char **argv;
    int status;
} main_call;

static void call_main(void *context)
{
    main_call *call = context;
    call->status = call->main(call->argc, call->argv);
}

static int with_large_stacks(main_call call)
{
    large_stack_for_threads();
    large_stack_call(call_main, &call);
    return call.status;
}

int yprof_host_main(int argc, char **argv)
{
    return with_large_stacks((main_call){host_main, argc, argv});
}

int yprof_main(int argc, char **argv)
{
    return with_large_stacks((main_call){commands_main, argc, argv});
}
