#include "operator/cli/line.h"
#include "tests/support/test.h"

static struct line line;

static bool parse(const char *text, struct error *err)
{
    struct str rest = str_from(text), word;
    char **words = NULL;
    size_t count = 0;

    while (str_split(&rest, ' ', &word))
        *ARENA_PUSH(test_arena(), words, count) = arena_strndup(test_arena(), word.data, word.size);
    return line_read(words, count, &line, err) && line_check(&line, err);
}

TEST(flags_are_written_as_for_kubectl)
{
    assert_ok(parse("-nshop restart --wait=false pipeline/orders -o=json --timeout 1m30s", &err));
    assert_text(line.command->name, "restart");
    assert_text(line.name, "orders");
    assert_text(line.flags[FLAG_NAMESPACE], "shop");
    assert_text(line.flags[FLAG_OUTPUT], "json");
    ck_assert_ptr_null(line.flags[FLAG_WAIT]);
    ck_assert_int_eq(line.numbers[FLAG_TIMEOUT], 90000);
}

TEST(f_is_a_file_except_to_logs)
{
    assert_ok(parse("pause -f -", &err));
    assert_text(line.file, "-");
    assert_ok(parse("logs -f orders --since=60 --tail -1", &err));
    ck_assert(line.flags[FLAG_FOLLOW] && !line.file);
    ck_assert_int_eq(line.numbers[FLAG_SINCE], 60000);
    ck_assert_int_eq(line.numbers[FLAG_TAIL], -1);
}

TEST(inspect_takes_turbos_flags_but_for_n)
{
    assert_ok(parse("inspect orders -n shop --topology-node-keys=a,b -p -b 5", &err));
    assert_text(line.flags[FLAG_NAMESPACE], "shop");
    assert_text(line.flags[FLAG_NODES], "a,b");
    ck_assert(line.flags[FLAG_PRINT] && line.numbers[FLAG_BUFFER_SIZE] == 5);
}

TEST(a_state_key_can_start_with_a_dash)
{
    assert_ok(parse("state set orders -- -k {}", &err));
    ck_assert_int_eq(line.state.verb, STATE_VERB_SET);
    assert_text(line.state.row.key, "-k");
    assert_ok(parse("state clear orders --all", &err));
    ck_assert(line.state.verb == STATE_VERB_CLEAR && !line.state.row.key);
}

static const struct {
    const char *line, *cause;
} misuses[] = {
    {"-n shop", "a command is missing; choose from: apply, pause"},
    {"puase orders", "did you mean \"pause\""},
    {"state", "choose from: list, get, set, clear"},
    {"state orders", "unknown command \"orders\""},
    {"pause", "expected pause NAME, or -f FILE"},
    {"pause a b", "unexpected argument \"b\""},
    {"pause a -f file", "unexpected argument \"a\""},
    {"pause a --wiat", "did you mean \"--wait\""},
    {"pause a --clear-state", "pause has no flag --clear-state"},
    {"--wait pause a", "go after its name"},
    {"delete ", "\"\" cannot be the name of a Pipeline"},
    {"delete ..", "cannot be the name"},
    {"delete a -n ..", "cannot be the name of a namespace"},
    {"delete a -n", "--namespace needs a value"},
    {"delete a --namespace=", "cannot be empty"},
    {"delete a --retain-state=no", "true or false"},
    {"apply -f a -f b", "only once"},
    {"apply a --dry-run --wait", "nothing to wait for"},
    {"apply a --timeout soon", "length of time"},
    {"list -o yaml", "\"yaml\" is not supported"},
    {"inspect a -n x,y", "--nodes chooses nodes"},
    {"inspect a -b 0", "--buffer-size must be a number from 1"},
    {"logs a -o json", "logs has no flag -o"},
    {"logs a --tail=-2", "a number from -1"},
    {"history a --entry 1 --limit 1", "cannot go together"},
    {"state clear orders", "KEY|--all"},
    {"state clear orders key --all", "unexpected argument \"key\""},
    {"state set orders key 5", "JSON object"},
    {"completion csh", "bash, zsh, fish"},
};

TEST_EACH(wrong_usage_is_named, misuses)
{
    assert_fails(parse(row->line, &err), row->cause);
}
