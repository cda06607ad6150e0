/* The commands and flags of kubectl-runnel. Parsing, help and completion all read these tables. */
#pragma once

#include <stdio.h>

#include "common/error.h"

enum flag {
    FLAG_FILENAME,
    FLAG_PROJECT,
    FLAG_DRY_RUN,
    FLAG_CLEAR_STATE,
    FLAG_RETAIN_STATE,
    FLAG_WAIT,
    FLAG_TIMEOUT,
    FLAG_ALL_NAMESPACES,
    FLAG_FOLLOW,
    FLAG_TAIL,
    FLAG_SINCE,
    FLAG_TIMESTAMPS,
    FLAG_NODES,
    FLAG_PRINT,
    FLAG_BUFFER_SIZE,
    FLAG_LIMIT,
    FLAG_ENTRY,
    FLAG_ALL,
    FLAG_OUTPUT,

    /* Every command takes these. */
    FLAG_NAMESPACE,
    FLAG_CONTEXT,
    FLAG_KUBECONFIG,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_COUNT,
};

enum flag_type {
    FLAG_IS_SWITCH,
    FLAG_IS_TEXT,
    FLAG_IS_FILE,
    FLAG_IS_NUMBER,   /* from `min` to `max` */
    FLAG_IS_DURATION, /* as milliseconds; a bare number is seconds */
};

struct flag_def {
    const char *name; /* with its dashes */
    char letter;      /* or 0. Two flags share one only if no command takes both */
    enum flag_type type;
    const char *placeholder, *help;
    int64_t min, max;
    const char *alias; /* another name, which is taken but not offered; or NULL */
};

extern const struct flag_def flag_defs[FLAG_COUNT];

enum first_operand {
    OPERAND_NONE,
    OPERAND_FILE,     /* or --filename */
    OPERAND_PIPELINE, /* or --filename, if the command takes that */
    OPERAND_SHELL,
};

struct call;

struct command_def {
    const char *name; /* one word, or a group's and its own */
    const char *operands, *help;
    bool (*run)(struct call *call, struct error *err);
    uint32_t flags; /* a bit for each, beside those that every command takes */
    enum first_operand first;
    size_t more; /* how many operands follow the first. With --all, one less */
};

/* It ends with `{0}`. */
extern const struct command_def command_defs[];

/* For a NULL command, whether every command takes the flag. */
bool syntax_takes(const struct command_def *command, enum flag flag);

/* The help for one command, or for the program if that is NULL. */
void syntax_write_help(FILE *out, const struct command_def *command);
