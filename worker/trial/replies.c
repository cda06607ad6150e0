/*
 * Plays the endpoints of handlers and HTTP functions. It sees the real request, and its reply goes
 * through the real decoding. It answers row by row, so how rows are batched does not matter.
 */
#include <inttypes.h>

#include "worker/formats/type_map.h"
#include "worker/trial/run.h"
#include "worker/trial/values.h"

/* The position of the responder follows. Errors quote the origin. */
#define URL_PREFIX "http://stand-in/"

struct rule {
    const struct doc *written, *when, *set;
    const struct doc *reply; /* may be a null, which is a function's NULL */
    int64_t status;
    const char *body;
    const char **wanted; /* for each column or argument: its value, or NULL for any */
};

struct responder {
    const char *name;
    const struct node_spec *node; /* NULL for a function */
    const struct doc *body;
    struct place place;
    struct rule *rules;
    size_t rule_count;
    struct field columns; /* of the input's rows, or the arguments */
};

static const struct option_def options[] = {
    {OPTION(struct rule, when, OPTION_DOC), "the values that it is for; any if unset"},
    {OPTION(struct rule, set, OPTION_DOC), "columns to change in the row, which is sent back"},
    {OPTION(struct rule, reply, OPTION_DOC), "the row, the rows or the result"},
    {OPTION(struct rule, status, OPTION_INT), "a status that refuses it", .min = 300, .max = 599},
    {OPTION(struct rule, body, OPTION_TEXT), "what comes with that status"},
    {0},
};

/* --- Reading the rules --- */

static bool read_rule(struct rule *rule, bool is_function, struct error *err)
{
    if (!options_apply(options, rule, rule->written, err))
        return false;
    if (is_function)
        rule->reply = doc_get(rule->written, "reply");
    if (!!rule->set + !!rule->reply + !!rule->status != 1 || (is_function && rule->set))
        return fail(err, "a reply needs exactly one of %s\"reply\" and \"status\"",
                    is_function ? "" : "\"set\", ");
    if (rule->body && !rule->status)
        return fail(err, "\"body\" goes only with \"status\"");
    if (rule->status && http_status_class(rule->status) == ERROR_TRANSIENT)
        return fail(err, "the status %" PRId64 " would be retried for ever", rule->status) ||
               with_hint(err, "to refuse a row, use 400, 409, 413 or 422");
    if (rule->set && rule->set->kind != DOC_MAP)
        return fail_at(err, rule->set->place, "\"set\" must be a map of columns to values");
    return !rule->when || rule->when->kind == (is_function ? DOC_LIST : DOC_MAP) ||
           fail_at(err, rule->when->place, "\"when\" must be %s",
                   is_function ? "a list of the arguments" : "a map of columns to values");
}

static bool read_rules(struct arena *arena, struct responder *responder, const struct doc *list,
                       struct error *err)
{
    if (list->kind != DOC_LIST)
        return fail_at(err, responder->place, "its replies must be a list, not %s",
                       doc_describe(list));
    for (size_t i = 0; i < list->count; i++) {
        struct rule *rule = ARENA_PUSH(arena, responder->rules, responder->rule_count);

        rule->written = doc_item(list, i);
        if (!read_rule(rule, !responder->node, err))
            return with_place(err, rule->written->place);
        if (i > 0 && doc_count(rule[-1].when) == 0)
            return fail_at(err, rule->written->place, "this reply can never apply") ||
                   with_hint(err, "move it above the one without \"when\", which answers all");
    }
    return true;
}

/* An endpoint that the case's rows never reach needs no replies. */
const char *replies_add(struct run *run, const char *name, const struct doc *body,
                        const struct node_spec *node, struct error *err)
{
    const struct doc_entry *entry = suite_find(run->item->replies, name);
    struct responder *responder = ARENA_PUSH(&run->arena, run->responders, run->responder_count);

    *responder =
        (struct responder){name, node, body, .place = entry ? entry->place : run->item->place};
    if (entry && !read_rules(&run->arena, responder, entry->value, err))
        return NULL;
    return arena_printf(&run->arena, URL_PREFIX "%zu", run->responder_count - 1);
}

/* --- Checking them against the columns --- */

static const struct node *node_of(const struct run *run, const struct responder *responder)
{
    return run->pipeline.nodes[responder->node->index]; /* each has one lane */
}

static bool find_columns(struct run *run, struct responder *responder, struct error *err)
{
    const struct doc *types = doc_get(responder->body, "arguments");

    if (responder->node) {
        responder->columns = *node_of(run, responder)->inputs[0]->schema;
        return true;
    }
    for (size_t i = 0; i < types->count; i++)
        if (!type_parse_doc(doc_item(types, i),
                            field_add(&run->arena, &responder->columns, "", TYPE_UTF8), err))
            return false;
    return true;
}

static bool bind_rule(struct run *run, const struct responder *responder, struct rule *rule,
                      struct error *err)
{
    const struct field *columns = &responder->columns;

    if (!responder->node && rule->when && rule->when->count != columns->child_count)
        return fail_at(err, rule->when->place, "\"when\" must list %zu argument%s",
                       columns->child_count, columns->child_count == 1 ? "" : "s");
    rule->wanted = ARENA_NEW(&run->arena, const char *, columns->child_count);
    for (size_t i = 0; i < doc_count(rule->when); i++) {
        const struct doc_entry *entry = &rule->when->entries[i];
        size_t at = entry->key ? values_find_column(columns, entry->key, entry->place, err) : i;

        if (at == NO_FIELD || !(rule->wanted[at] = values_respell(
                                    &run->arena, &columns->children[at], entry->value, err)))
            return with_context(err, "when");
    }
    for (size_t i = 0; responder->node && i < doc_count(rule->set); i++)
        if (values_find_column(node_of(run, responder)->schema, rule->set->entries[i].key,
                               rule->set->entries[i].place, err) == NO_FIELD)
            return with_context(err, "set");
    return true;
}

bool replies_bind(struct run *run, struct error *err)
{
    for (size_t i = 0; i < run->responder_count; i++) {
        struct responder *responder = &run->responders[i];
        bool ok = find_columns(run, responder, err);

        for (size_t j = 0; ok && j < responder->rule_count; j++)
            ok = bind_rule(run, responder, &responder->rules[j], err);
        if (!ok)
            return with_context(err, "the replies of \"%s\"", responder->name);
    }
    return true;
}

/* --- Answering --- */

static bool applies(struct arena *arena, const struct responder *responder, const struct rule *rule,
                    const struct doc *row)
{
    for (size_t i = 0; i < responder->columns.child_count; i++) {
        const struct field *field = &responder->columns.children[i];
        const struct doc *value = responder->node ? doc_get(row, field->name) : doc_item(row, i);
        const char *text;
        struct error err;

        if (rule->wanted[i] && (!(text = values_respell(arena, field, value, &err)) ||
                                !text_equal(text, rule->wanted[i])))
            return false;
    }
    return true;
}

static const struct rule *find_rule(struct arena *arena, const struct responder *responder,
                                    const struct doc *row, struct error *err)
{
    struct buf json = BUF(ROW_MAX_BYTES);

    for (size_t i = 0; i < responder->rule_count; i++)
        if (applies(arena, responder, &responder->rules[i], row))
            return &responder->rules[i];
    doc_write_json(&json, row);
    error_set(err, ERROR_FATAL, "\"%s\" has no reply for %.400s", responder->name, buf_text(&json));
    error_hint(err, "add one under \"replies\"; one without \"when\" answers all");
    error_locate(err, responder->place);
    buf_free(&json);
    return NULL;
}

static void add_item(struct buf *out, bool is_wrapped, const struct doc *item)
{
    buf_add_text(out, out->size > 1 ? "," : "");
    buf_add_text(out, is_wrapped ? "{\"data\":" : "");
    doc_write_json(out, item);
    buf_add_text(out, is_wrapped ? "}" : "");
}

static void add_reply(struct arena *arena, const struct responder *responder,
                      const struct rule *rule, struct doc *row, bool is_wrapped, struct buf *out)
{
    for (size_t i = 0; i < doc_count(rule->set); i++)
        doc_set(arena, row, rule->set->entries[i].key, rule->set->entries[i].value);
    if (!responder->node) {
        add_item(out, false, rule->reply);
        return;
    }

    /* A request of one row would lend its op to the reply, so each row of a larger one does. */
    const struct doc *reply = rule->set ? row : rule->reply;
    for (size_t i = 0; i < (reply->kind == DOC_LIST ? reply->count : 1); i++) {
        struct doc *op = doc_new(arena, DOC_MAP),
                   item = reply->kind == DOC_LIST ? *doc_item(reply, i) : *reply;

        doc_add(arena, op, OP_COLUMN, doc_get(row, OP_COLUMN));
        add_item(out, is_wrapped, doc_merge(arena, op, &item));
    }
}

static bool answer(struct arena *arena, const struct responder *responder, struct doc *request,
                   struct http_response *response, struct error *err)
{
    bool is_wrapped = doc_text_is(responder->body, "payload_version", "1");

    response->status = 200;
    buf_add_char(&response->body, '[');
    for (size_t i = 0; i < (request->kind == DOC_LIST ? request->count : 1); i++) {
        struct doc *item = request->kind == DOC_LIST ? doc_item(request, i) : request;
        struct doc *row = is_wrapped ? doc_get(item, "data") : item;
        const struct rule *rule = find_rule(arena, responder, row, err);

        if (!rule)
            return false;
        if (rule->status) {
            response->status = rule->status;
            buf_clear(&response->body);
            buf_add_text(&response->body, rule->body ? rule->body : "");
            return true;
        }
        add_reply(arena, responder, rule, row, is_wrapped, &response->body);
    }
    buf_add_char(&response->body, ']');
    return !response->body.overflowed || fail(err, "the reply is too large");
}

bool replies_answer(void *context, const struct http_request *request,
                    struct http_response *response, struct error *err)
{
    struct run *run = context;
    struct arena arena = {0};
    struct doc *body = doc_parse_json(&arena, request->body, err);
    uint64_t index;

    buf_clear(&response->body);
    bool ok = body && parse_uint64(str_from(request->url + strlen(URL_PREFIX)), &index) &&
              answer(&arena, &run->responders[index], body, response, err);
    arena_free(&arena);
    return ok || run_refuse(run, err);
}
