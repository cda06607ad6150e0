#include "operator/cli/syntax.h"

#include "common/inspect/follow.h"
#include "operator/cli/commands.h"
#include "operator/request.h"

#define BIT(flag) (1U << FLAG_##flag)

#define CHANGES (BIT(FILENAME) | BIT(WAIT) | BIT(TIMEOUT) | BIT(OUTPUT))
#define ASKS    (BIT(PROJECT) | BIT(TIMEOUT) | BIT(OUTPUT))

#define YEAR_MS (INT64_C(365) * 24 * 3600 * 1000)

const struct flag_def flag_defs[FLAG_COUNT] = {
    [FLAG_FILENAME] = {"--filename", 'f', FLAG_IS_FILE, "FILE",
                       .help = "a Pipeline manifest or a Turbo file; - is standard input"},
    [FLAG_PROJECT] = {"--project", 0, FLAG_IS_TEXT, "PROJECT", .help = "the pipeline's project"},
    [FLAG_DRY_RUN] = {"--dry-run", .help = "validate, on the server too, and change nothing"},
    [FLAG_CLEAR_STATE] = {"--clear-state", .help = "forget every position, and so start afresh"},
    [FLAG_RETAIN_STATE] = {"--retain-state", .help = "keep the state for a later Pipeline"},
    [FLAG_WAIT] = {"--wait", .help = "return once the change has taken effect, or has failed"},
    [FLAG_TIMEOUT] = {"--timeout", 0, FLAG_IS_DURATION, "TIME",
                      "how long to wait, such as 90s or 10m", 1, YEAR_MS},
    [FLAG_ALL_NAMESPACES] = {"--all-namespaces", 'A', .help = "in every namespace"},
    [FLAG_FOLLOW] = {"--follow", 'f', .help = "keep printing, from one pod to the next"},
    [FLAG_TAIL] = {"--tail", 0, FLAG_IS_NUMBER, "N", "start N lines from the end; -1 is all", -1,
                   INT32_MAX},
    [FLAG_SINCE] = {"--since", 0, FLAG_IS_DURATION, "TIME", "start this long ago, such as 5m", 1,
                    YEAR_MS},
    [FLAG_TIMESTAMPS] = {"--timestamps", .help = "put the time before each line"},
    [FLAG_NODES] = {"--nodes", 0, FLAG_IS_TEXT, "A,B", "only these nodes",
                    .alias = "--topology-node-keys"},
    [FLAG_PRINT] = {"--print", 'p', .help = "print the rows as JSON Lines, in place of the view"},
    [FLAG_BUFFER_SIZE] = {"--buffer-size", 'b', FLAG_IS_NUMBER, "N",
                          "keep N rows of each node in the view, rather than 10000", 1,
                          FOLLOW_MAX_BUFFER_SIZE},
    [FLAG_LIMIT] = {"--limit", 0, FLAG_IS_NUMBER, "N", "the latest N entries, rather than 50", 1,
                    REQUEST_MAX_LIMIT},
    [FLAG_ENTRY] = {"--entry", 0, FLAG_IS_NUMBER, "ID", "one entry in full, with its spec", 1,
                    INT64_MAX},
    [FLAG_ALL] = {"--all", .help = "every row, in place of KEY"},
    [FLAG_OUTPUT] = {"--output", 'o', FLAG_IS_TEXT, "json", .help = "print one JSON document"},
    [FLAG_NAMESPACE] = {"--namespace", 'n', FLAG_IS_TEXT, "NAME",
                        .help = "a namespace other than the context's"},
    [FLAG_CONTEXT] = {"--context", 0, FLAG_IS_TEXT, "NAME",
                      .help = "a context other than the current one"},
    [FLAG_KUBECONFIG] = {"--kubeconfig", 0, FLAG_IS_FILE, "FILE",
                         .help = "by default $KUBECONFIG, or else ~/.kube/config"},
    [FLAG_HELP] = {"--help", 'h', .help = "print the help"},
    [FLAG_VERSION] = {"--version", .help = "print the version"},
};

const struct command_def command_defs[] = {
    {"apply", "FILE", "validate a pipeline, then create or update it", run_apply,
     CHANGES | BIT(PROJECT) | BIT(DRY_RUN), .first = OPERAND_FILE},
    {"pause", "NAME", "stop its worker and keep its state", run_pause, CHANGES,
     .first = OPERAND_PIPELINE},
    {"resume", "NAME", "undo a pause", run_resume, CHANGES, .first = OPERAND_PIPELINE},
    {"restart", "NAME", "replace its worker, or run a finished job again", run_restart,
     CHANGES | BIT(CLEAR_STATE), .first = OPERAND_PIPELINE},
    {"delete", "NAME", "delete it and discard its state", run_delete, CHANGES | BIT(RETAIN_STATE),
     .first = OPERAND_PIPELINE},
    {"list", "", "list pipelines", run_list, BIT(ALL_NAMESPACES) | BIT(OUTPUT),
     .first = OPERAND_NONE},
    {"status", "NAME", "show its progress, conditions, pods and events", run_status,
     BIT(FILENAME) | BIT(OUTPUT), .first = OPERAND_PIPELINE},
    {"logs", "NAME", "print its worker's log", run_logs,
     BIT(FOLLOW) | BIT(TAIL) | BIT(SINCE) | BIT(TIMESTAMPS), .first = OPERAND_PIPELINE},
    {"inspect", "NAME", "watch the rows that flow through its nodes", run_inspect,
     BIT(FILENAME) | BIT(NODES) | BIT(PRINT) | BIT(BUFFER_SIZE), .first = OPERAND_PIPELINE},
    {"history", "NAME", "show who changed it, and how it went", run_history,
     ASKS | BIT(LIMIT) | BIT(ENTRY), .first = OPERAND_PIPELINE},
    {"state list", "NAME", "show its stored positions", run_state, ASKS, .first = OPERAND_PIPELINE},
    {"state get", "NAME KEY", "print one of them", run_state, ASKS, OPERAND_PIPELINE, 1},
    {"state set", "NAME KEY JSON", "write one, while the pipeline is paused", run_state, ASKS,
     OPERAND_PIPELINE, 2},
    {"state clear", "NAME KEY|--all", "delete one or all, while it is paused", run_state,
     ASKS | BIT(ALL), OPERAND_PIPELINE, 1},
    {"completion", "bash|zsh|fish", "print a shell's completion script", run_completion,
     .first = OPERAND_SHELL},
    {0},
};

bool syntax_takes(const struct command_def *command, enum flag flag)
{
    return flag >= FLAG_NAMESPACE || (command && command->flags & (1U << flag));
}

static void write_row(FILE *out, int written, const char *help)
{
    fprintf(out, "%*s%s\n", MAX(30 - written, 2), "", help);
}

void syntax_write_help(FILE *out, const struct command_def *command)
{
    if (command) {
        fprintf(out, "usage: kubectl runnel %s %s%s[FLAG...]\n\n  %s\n", command->name,
                command->operands, command->operands[0] ? " " : "", command->help);
    } else {
        fputs("usage: kubectl runnel COMMAND [FLAG...]\n\n", out);
        for (const struct command_def *each = command_defs; each->name; each++)
            write_row(out, fprintf(out, "  %s %s", each->name, each->operands), each->help);
    }
    fputc('\n', out);
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        const struct flag_def *def = &flag_defs[flag];

        if (!syntax_takes(command, flag))
            continue;
        int written = def->letter ? fprintf(out, "  -%c, ", def->letter) : fprintf(out, "%6s", "");
        written += fprintf(out, "%s %s", def->name, def->placeholder ? def->placeholder : "");
        write_row(out, written, def->help);
    }
    if (!command)
        fputs("\n\"kubectl runnel COMMAND --help\" lists a command's own flags.\n"
              "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
              out);
}
