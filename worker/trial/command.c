#include "worker/trial/command.h"

#include <stdio.h>

#define REPORT_MAX_BYTES MIB

struct command {
    const struct trial_setup *setup;
    struct arena arena;
    struct suggestion names; /* `wrong` is the wanted name, or NULL */
    size_t passed, failed, unread;
};

/* Rows and names can hold anything, and this goes to a terminal. */
static void print_lines(struct command *command, const char *margin, const char *text)
{
    for (struct str rest = str_from(text), line; str_split(&rest, '\n', &line);) {
        char *copy = arena_strndup(&command->arena, line.data, line.size);

        text_make_printable(copy);
        if (*copy)
            printf("%s%s\n", margin, copy);
    }
    fflush(stdout);
}

static void run_one(struct command *command, const struct suite *suite,
                    const struct trial_case *item)
{
    struct buf report = BUF(REPORT_MAX_BYTES);
    bool ok = run_case(command->setup, suite, item, &report);

    print_lines(command, ok ? "  ok    " : "  FAIL  ", item->name);
    print_lines(command, "        ", buf_text(&report));
    print_lines(command, "        ", report.overflowed ? "(some values are too long to show)" : "");
    command->passed += ok;
    command->failed += !ok;
    buf_free(&report);
}

static void run_file(struct command *command, const char *path)
{
    const char *wanted = command->names.wrong;
    bool is_named = false;
    struct suite suite;
    struct error err;

    if (!suite_load(&command->arena, path, &suite, &err)) {
        print_lines(command, "", path);
        print_lines(command, "  FAIL  ", error_format(&err).text);
        command->unread++;
        return;
    }
    for (size_t i = 0; i < suite.case_count; i++) {
        if (wanted && !strstr(suite.cases[i].name, wanted)) {
            suggestion_offer(&command->names, suite.cases[i].name);
            continue;
        }
        print_lines(command, "", is_named ? "" : path);
        is_named = true;
        run_one(command, &suite, &suite.cases[i]);
    }
}

static bool sum_up(const struct command *command, struct error *err)
{
    size_t total = command->passed + command->failed;

    if (total > 0)
        printf("\n%zu passed, %zu failed\n", command->passed, command->failed);
    fflush(stdout);
    if (command->unread > 0)
        return fail(err, "%zu test file%s could not be read", command->unread,
                    command->unread == 1 ? "" : "s");
    if (total > 0)
        return command->failed == 0 ||
               fail(err, "%zu of %zu case%s failed", command->failed, total, total == 1 ? "" : "s");
    error_set(err, ERROR_FATAL, "no case has \"%s\" in its name", command->names.wrong);
    suggestion_hint(&command->names, err);
    return false;
}

bool trial_command(const struct trial_setup *setup, const char *const *files, size_t count,
                   const char *wanted, struct error *err)
{
    struct command command = {setup, .names.wrong = wanted};
    const char **paths = ARENA_NEW(&command.arena, const char *, count);

    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        /* A pattern such as *.yaml names both a pipeline and its test file. */
        paths[i] = suite_locate(&command.arena, files[i]);
        while (!text_equal(paths[first], paths[i]))
            first++;
        if (first == i)
            run_file(&command, paths[i]);
    }

    bool ok = sum_up(&command, err);
    arena_free(&command.arena);
    return ok;
}
