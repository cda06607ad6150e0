/* Shell completion. The scripts only ask this program, so they never go out of date. */
#include "operator/cli/commands.h"

/* kubectl's directives: whether the shell should offer file names. */
#define WITH_FILES 0
#define NO_FILES   4

#define LIST_TIMEOUT_MS 3000

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static const struct kube_kind namespaces = {"v1", "Namespace", "namespaces"};

/* Bash splits --flag=value at the "=", so this takes the words from the line itself. */
static const char bash_script[] =
    "_kubectl_runnel() {\n"
    "\tlocal line=${COMP_LINE:0:COMP_POINT} words lines\n"
    "\tread -ra words <<<\"$line\"\n"
    "\t[[ $line != *' ' ]] || words+=('')\n"
    "\tmapfile -t lines < <(kubectl-runnel __complete \"${words[@]:1}\" 2>/dev/null)\n"
    "\t((${#lines[@]})) || return\n"
    "\t[[ ${lines[-1]} != :0 ]] || compopt -o default\n"
    "\tunset 'lines[-1]'\n"
    "\tCOMPREPLY=(\"${lines[@]%%$'\\t'*}\")\n"
    "}\n"
    "complete -F _kubectl_runnel kubectl-runnel\n";

static const char zsh_script[] =
    "#compdef kubectl-runnel\n"
    "_kubectl-runnel() {\n"
    "\tlocal -a lines\n"
    "\tlines=(\"${(@f)$(kubectl-runnel __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "\tif [[ $lines[-1] == :0 ]]; then\n"
    "\t\t_files\n"
    "\telse\n"
    "\t\tlines=(\"${(@)${(@)lines[1,-2]}/$'\\t'/:}\")\n"
    "\t\t_describe runnel lines\n"
    "\tfi\n"
    "}\n"
    "if [[ $funcstack[1] == _kubectl-runnel ]]; then\n"
    "\t_kubectl-runnel\n"
    "else\n"
    "\tcompdef _kubectl-runnel kubectl-runnel\n"
    "fi\n";

static const char fish_script[] =
    "function __kubectl_runnel\n"
    "\tset -l words (commandline -opc)\n"
    "\tset -l word (commandline -ct)\n"
    "\tset -e words[1]\n"
    "\tset -l lines (kubectl-runnel __complete $words \"$word\" 2>/dev/null)\n"
    "\tif test \"$lines[-1]\" = :0\n"
    "\t\t__fish_complete_path \"$word\"\n"
    "\telse\n"
    "\t\tstring match -v ':*' -- $lines\n"
    "\tend\n"
    "end\n"
    "complete -c kubectl-runnel -f -a '(__kubectl_runnel)'\n";

static const struct {
    const char *name, *script;
} shells[] = {{"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};

bool run_completion(struct call *call, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(shells); i++)
        if (text_equal(call->line->operands[0], shells[i].name))
            return fputs(shells[i].script, stdout) >= 0 || fail(err, "cannot write the script");
    return fail(err, "there is no script for that shell");
}

static void offer(const char *typed, struct str candidate, const char *help)
{
    if (strlen(typed) <= candidate.size && text_starts_with(candidate.data, typed))
        printf("%.*s%s%s\n", (int)candidate.size, candidate.data, help ? "\t" : "",
               help ? help : "");
}

static void offer_commands(const struct line *line, const char *typed)
{
    struct str previous = {0};

    for (const struct command_def *command = command_defs; command->name; command++) {
        const char *rest = line_rest_of(line, command);
        struct str word = {rest, rest ? strcspn(rest, " ") : 0};

        if (rest && !str_equal(word, previous))
            offer(typed, word, rest[word.size] ? NULL : command->help);
        previous = word;
    }
}

/* A failure only means that there is nothing to offer. */
static void offer_names(const struct line *line, const struct kube_kind *kind, const char *typed)
{
    struct call call = {.line = line};
    struct resource list = {0};
    struct error err;
    bool ok = call_connect(&call, NULL, &err);
    struct kube_request request = {
        .ref = {kind, .namespace = kind == &namespaces ? NULL : call.namespace},
        .timeout_ms = LIST_TIMEOUT_MS,
    };
    const cJSON *items =
        ok && call_send(&call, &request, &list, &err) ? object_at(list.object, "items") : NULL;

    for (EACH_ITEM(item, items)) {
        const char *name = object_text_or(item, "metadata.name", "");

        if (line_check_name(kind->name, name, &err))
            offer(typed, str_from(name), NULL);
    }
    resource_clear(&list);
    call_end(&call);
}

/* Completes the last name of a list, from the spec of the Pipeline that the line names. */
static void offer_nodes(struct line line, const char *typed)
{
    static const char *const blocks[] = {"spec.sources", "spec.transforms", "spec.sinks"};
    const char *comma = strrchr(typed, ',');
    int done = comma ? (int)(comma + 1 - typed) : 0;
    struct call call = {.line = &line};
    struct error err;

    line.unfinished = NULL;

    bool ok = line_check(&line, &err) && line.name && call_connect(&call, NULL, &err);
    struct kube_request request = {.ref = {&kube_pipelines, call.namespace, line.name},
                                   .timeout_ms = LIST_TIMEOUT_MS};
    ok = ok && call_send(&call, &request, &call.pipeline, &err);
    for (size_t i = 0; ok && i < COUNT_OF(blocks); i++) {
        const cJSON *nodes = object_at(call.pipeline.object, blocks[i]);

        for (EACH_ITEM(node, nodes)) {
            const char *name = node->string ? node->string : "";

            /* A shell would run what it is offered, and someone else may have written the spec. */
            if (name[0] && !name[strspn(name, PLAIN_CHARACTERS)])
                offer(typed, str_from(arena_printf(&call.arena, "%.*s%s", done, typed, name)),
                      NULL);
        }
    }
    call_end(&call);
}

static int offer_value(const struct line *line, const char *typed)
{
    if (line->unfinished == &flag_defs[FLAG_NAMESPACE])
        offer_names(line, &namespaces, typed);
    if (line->unfinished == &flag_defs[FLAG_NODES])
        offer_nodes(*line, typed);
    if (line->unfinished == &flag_defs[FLAG_OUTPUT])
        offer(typed, str_from("json"), NULL);
    return line->unfinished->type == FLAG_IS_FILE ? WITH_FILES : NO_FILES;
}

static int offer_next(const struct line *line, const char *typed)
{
    if (line->unfinished)
        return offer_value(line, typed);
    if (typed[0] == '-') {
        for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
            if (syntax_takes(line->command, flag))
                offer(typed, str_from(flag_defs[flag].name), flag_defs[flag].help);
        return NO_FILES;
    }
    if (!line->command) {
        offer_commands(line, typed);
        return NO_FILES;
    }

    bool wants_first = line->operand_count == 0 && !line->flags[FLAG_FILENAME];
    enum first_operand operand = wants_first ? line->command->first : OPERAND_NONE;
    if (operand == OPERAND_PIPELINE)
        offer_names(line, &kube_pipelines, typed);
    for (size_t i = 0; operand == OPERAND_SHELL && i < COUNT_OF(shells); i++)
        offer(typed, str_from(shells[i].name), NULL);
    return operand == OPERAND_FILE ? WITH_FILES : NO_FILES;
}

void complete_words(char *const *words, size_t count)
{
    struct line line;
    struct error ignored;
    bool ok = line_read(words, count > 0 ? count - 1 : 0, &line, &ignored);

    printf(":%d\n", ok ? offer_next(&line, count > 0 ? words[count - 1] : "") : NO_FILES);
}
