#include "cli/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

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
        fprintf(to, "  %-8s%s\n", each->name, each->summary);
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
    if (call->operand_count > chosen->most_operands)
        return yprof_fail(error, "unexpected \"%s\"; usage: %s",
                          call->operands[chosen->most_operands], chosen->usage);
    if (call->operand_count < chosen->least_operands)
        return yprof_fail(error, "%s; usage: %s",
                          chosen->most_operands == SIZE_MAX ? "no program to run"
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
    if (!chosen->build)
        return script_list(call->plan.script, call->operand_count ? call->operands[0] : NULL,
                           error);
    if (!chosen->build(call, error))
        return false;
    *status = session_run(&call->plan);
    return true;
}

static int run_command(const command *chosen, int count, char **words)
{
    fill_standard_descriptors();
    survive_failed_writes();
    invocation call = {.plan = {.script = script_new()}};
    yprof_error error;
    int status = STATUS_OK;
    if (!flags_parse(&call, chosen->flags, chosen->most_operands == SIZE_MAX, count, words,
                     &error) ||
        !perform(chosen, &call, &status, &error)) {
        log_message("%s", error.text);
        status = STATUS_BAD_INPUT;
    }
    plan_release(&call.plan);
    YPROF_RELEASE(&call.reports);
    status = flushed(status);
    interrupts_pass_on();
    return status;
}

static bool prints_version(int count, char **words)
{
    return count == 2 && strcmp(words[1], "--version") == 0 && puts("yprof " YPROF_VERSION) >= 0;
}

int yprof_host_main(int count, char **words)
{
    return prints_version(count, words) ? flushed(STATUS_OK)
                                        : run_command(&host_command, count, words);
}

int yprof_main(int count, char **words)
{
    if (prints_version(count, words))
        return flushed(STATUS_OK);
    const bool help = count > 1 && (strcmp(words[1], "help") == 0 ||
                                    strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0);
    if (count <= 1 + help) {
        print_commands(help ? stdout : stderr);
        return help ? flushed(STATUS_OK) : STATUS_BAD_INPUT;
    }
    const char *name = words[1 + help];
    for (const command *each = yprof_commands; each->name; each++) {
        if (strcmp(each->name, name) != 0)
            continue;
        if (!help)
            return run_command(each, count - 1, words + 1);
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
