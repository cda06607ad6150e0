/*
 * Schema resolution, as the Avro specification defines it. Types' names need not match, except to
 * choose among a union's branches.
 */
#include "worker/arrow/decimal.h"
#include "worker/formats/avro/compiler.h"

#define MAX_DEFAULT_SIZE MIB
#define MAX_STEPS        (20 * FIELD_MAX_COUNT)

static void leave_out(struct compiler *compiler, const char *name)
{
    compiler->plan.loss_count++;
    if (!compiler->plan.left_out)
        compiler->plan.left_out = name;
}

static void may_refuse(struct compiler *compiler)
{
    compiler->plan.loss_count++;
    compiler->plan.can_refuse = true;
}

/* A branch or symbol that does not resolve is an error only in a message that uses it. */
static void defer_error(struct compiler *compiler, struct avro_step *step)
{
    may_refuse(compiler);
    *step = (struct avro_step){
        .op = STEP_REJECT,
        .text = str_from(arena_strdup(compiler->arena, compiler->err->message)),
    };
}

static bool lists(const struct doc *list, const char *text)
{
    for (size_t i = 0; i < doc_count(list); i++)
        if (doc_text(doc_item(list, i)) && text_equal(doc_text(doc_item(list, i)), text))
            return true;
    return false;
}

static void compile_enum(struct compiler *compiler, const struct avro_type *writer,
                         const struct avro_type *reader, struct avro_step *step)
{
    const struct doc *symbols = doc_get(writer->source, "symbols");

    for (size_t i = 0; i < symbols->count; i++) {
        const char *written = doc_text(doc_item(symbols, i));
        const char *symbol = lists(doc_get(reader->source, "symbols"), written)
                                 ? written
                                 : doc_get_text(reader->source, "default");
        struct avro_step *child = add_child(compiler, step);

        if (symbol) {
            *child = (struct avro_step){.op = STEP_TEXT, .text = str_from(symbol)};
            if (symbol != written)
                leave_out(compiler, written);
        } else {
            error_set(compiler->err, ERROR_FATAL, "the reader's enum lacks \"%s\"", written);
            defer_error(compiler, child);
        }
    }
}

/* The reader's field for one of the writer's: by name, or else by an alias if that one is free. */
static size_t match_field(const struct avro_type *writer, const struct avro_type *reader,
                          const char *name, const bool *filled)
{
    size_t index = avro_find_field(reader, name);

    for (size_t i = 0; index == NO_FIELD && i < reader->member_count; i++)
        if (!filled[i] && lists(reader->members[i].aliases, name) &&
            avro_find_field(writer, reader->members[i].name) == NO_FIELD)
            index = i;
    return index;
}

static bool compile_default(struct compiler *compiler, const struct avro_member *field,
                            struct avro_step *step)
{
    struct buf encoded = BUF(MAX_DEFAULT_SIZE);

    if (!field->fallback) {
        step->op = STEP_NULL;
        return compiler->allows_missing || avro_is_nullable(field->type) ||
               fail(compiler->err, "the writer lacks it, and it has no default");
    }
    bool ok = avro_encode_default(&encoded, field->type, field->fallback) && !encoded.overflowed;
    step->op = STEP_DEFAULT;
    step->text =
        (struct str){arena_strndup(compiler->arena, encoded.data, encoded.size), encoded.size};
    buf_free(&encoded);
    return ok ? avro_resolve(compiler, field->type, field->type, add_child(compiler, step))
              : fail(compiler->err, "its default does not fit its type");
}

bool avro_resolve_record(struct compiler *compiler, const struct avro_type *writer,
                         const struct avro_type *reader, const struct key *key,
                         struct avro_step *step)
{
    bool *filled = ARENA_NEW(compiler->arena, bool, reader->member_count);

    step->op = STEP_RECORD;
    for (size_t i = 0; i < writer->member_count; i++) {
        const struct avro_member *field = &writer->members[i];
        size_t index = match_field(writer, reader, field->name, filled);
        struct avro_step *child = add_child(compiler, step);

        if (index == NO_FIELD || (key && !key_has_column(key, index))) {
            *child = skipping(field);
            leave_out(compiler, field->name);
            continue;
        }
        if (!avro_resolve(compiler, field->type, reader->members[index].type, child))
            return with_context(compiler->err, "field \"%s\"", field->name);
        child->column = index;
        filled[index] = true;
    }
    for (size_t i = 0; i < reader->member_count; i++) {
        if (filled[i])
            continue;
        struct avro_step *child = add_child(compiler, step);
        if (key && key_has_column(key, i))
            return fail(compiler->err, "the key lacks \"%s\"", reader->members[i].name);
        if (key)
            child->op = STEP_NULL;
        else if (!compile_default(compiler, &reader->members[i], child))
            return with_context(compiler->err, "field \"%s\"", reader->members[i].name);
        child->column = i;
    }
    return true;
}

static bool can_promote(enum avro_kind from, enum avro_kind to)
{
    return from == to || (from >= AVRO_INT && from < to && to <= AVRO_DOUBLE) ||
           (from == AVRO_BYTES && to == AVRO_STRING) || (from == AVRO_STRING && to == AVRO_BYTES);
}

/* Reading a number with another unit or scale than it was written in would change its value. */
static bool same_meaning(const struct avro_type *writer, const struct avro_type *reader)
{
    if (reader->logical == AVRO_PLAIN ||
        (writer->logical == AVRO_PLAIN && reader->logical != AVRO_DECIMAL &&
         reader->logical != AVRO_BIG_DECIMAL))
        return true;
    return writer->logical == reader->logical && writer->scale == reader->scale;
}

/* By the name without its namespace, or by one of the reader's aliases. */
static bool is_namesake(const struct avro_type *writer, const struct avro_type *reader)
{
    const struct doc *aliases = doc_get(reader->source, "aliases");

    return text_equal(avro_short_name(writer), avro_short_name(reader)) ||
           lists(aliases, writer->name) || lists(aliases, avro_short_name(writer));
}

/* Of several records in a union, only the reader's namesake may be read as the reader's. */
static bool check_branch(const struct avro_type *writer, const struct avro_type *branch,
                         const struct avro_type *reader, struct error *err)
{
    if (!branch->name || !reader || !reader->name || is_namesake(branch, reader))
        return true;
    for (size_t i = 0; i < writer->member_count; i++)
        if (writer->members[i].type != branch && writer->members[i].type->kind == branch->kind)
            return fail(err, "%s cannot be read as %s", branch->name, reader->name);
    return true;
}

static enum avro_op choose_op(const struct avro_type *writer, const struct avro_type *reader)
{
    static const enum avro_op plain[AVRO_UNION] = {
        [AVRO_BOOLEAN] = STEP_BOOL,  [AVRO_INT] = STEP_INT,       [AVRO_LONG] = STEP_LONG,
        [AVRO_FLOAT] = STEP_COPY,    [AVRO_DOUBLE] = STEP_COPY,   [AVRO_BYTES] = STEP_BYTES,
        [AVRO_STRING] = STEP_STRING, [AVRO_RECORD] = STEP_RECORD, [AVRO_ENUM] = STEP_ENUM,
        [AVRO_FIXED] = STEP_COPY,    [AVRO_ARRAY] = STEP_ARRAY,   [AVRO_MAP] = STEP_MAP,
    };

    if (reader->logical == AVRO_DECIMAL)
        return STEP_DECIMAL;
    if (reader->logical == AVRO_BIG_DECIMAL)
        return STEP_BIG_DECIMAL;
    if (reader->logical == AVRO_DURATION)
        return STEP_DURATION;
    if (reader->logical == AVRO_UUID && reader->kind == AVRO_STRING)
        return STEP_UUID;
    if (reader->logical == AVRO_TIME)
        return STEP_TIME;
    if (plain[reader->kind] == STEP_COPY && writer->kind != reader->kind)
        return writer->kind == AVRO_FLOAT ? STEP_FLOAT_AS_DOUBLE : STEP_LONG_AS_FLOAT;
    return plain[reader->kind];
}

static __int128_t decimal128_bound(int64_t precision)
{
    __int128_t bound = precision <= DECIMAL128_DIGITS;

    while (bound && precision-- > 0)
        bound *= 10;
    return bound;
}

enum fit {
    FIT_NONE,
    FIT_LOOSE, /* by a promotion, a short name or an alias */
    FIT_EXACT,
};

static enum fit judge_fit(const struct avro_type *writer, const struct avro_type *branch)
{
    if (!can_promote(writer->kind, branch->kind) || writer->size != branch->size ||
        !same_meaning(writer, branch))
        return FIT_NONE;
    if (!writer->name)
        return writer->kind == branch->kind ? FIT_EXACT : FIT_LOOSE;
    if (text_equal(writer->name, branch->name))
        return FIT_EXACT;
    return is_namesake(writer, branch) ? FIT_LOOSE : FIT_NONE;
}

/* The first branch that fits exactly, or else the first that fits at all, as Java chooses. */
static bool compile_branch(struct compiler *compiler, const struct avro_type *writer,
                           const struct avro_type *reader, struct avro_step *step)
{
    const struct avro_type *chosen = NULL;
    enum fit best = FIT_NONE;
    uint32_t member = 0, chosen_member = 0;

    for (size_t i = 0; i < reader->member_count; i++) {
        const struct avro_type *branch = reader->members[i].type;
        enum fit fit = judge_fit(writer, branch);

        if (fit > best) {
            best = fit;
            chosen = branch;
            chosen_member = member;
        }
        member += branch->kind != AVRO_NULL;
    }
    if (!chosen)
        return fail(compiler->err, "the reader's union has no branch for %s",
                    writer->name ? writer->name : avro_kind_names[writer->kind]);

    struct avro_step *child = add_child(compiler, step);
    step->op = STEP_BRANCH;
    child->column = chosen_member;
    return avro_resolve(compiler, writer, chosen, child);
}

bool avro_resolve(struct compiler *compiler, const struct avro_type *writer,
                  const struct avro_type *outer, struct avro_step *step)
{
    const struct avro_type *reader = avro_unwrap(outer);

    if (compiler->step_count > MAX_STEPS)
        return fail(compiler->err, "the schemas are too complex to resolve");
    if (writer->kind == AVRO_UNION) {
        step->op = STEP_UNION;
        for (size_t i = 0; i < writer->member_count; i++) {
            struct avro_step *branch = add_child(compiler, step);

            if (!check_branch(writer, writer->members[i].type, reader, compiler->err) ||
                !avro_resolve(compiler, writer->members[i].type, outer, branch))
                defer_error(compiler, branch);
        }
        return true;
    }
    if (writer->kind == AVRO_NULL && avro_is_nullable(outer)) {
        step->op = STEP_NULL;
        return true;
    }
    if (!reader)
        return compile_branch(compiler, writer, outer, step);
    if (!can_promote(writer->kind, reader->kind))
        return fail(compiler->err, "%s cannot be read as %s", avro_kind_names[writer->kind],
                    avro_kind_names[reader->kind]);
    if (writer->size != reader->size || !same_meaning(writer, reader))
        return fail(compiler->err, "its size, scale or logical type has changed");

    if (reader->logical == AVRO_DECIMAL && writer->precision > reader->precision)
        may_refuse(compiler);

    step->op = choose_op(writer, reader);
    step->writer = writer;
    step->size = writer->kind == AVRO_FLOAT    ? sizeof(float)
                 : writer->kind == AVRO_DOUBLE ? sizeof(double)
                                               : (size_t)writer->size;
    if (step->op == STEP_DECIMAL)
        step->bound = decimal128_bound(reader->precision);
    if (step->op == STEP_ENUM)
        compile_enum(compiler, writer, reader, step);
    if (step->op == STEP_ARRAY || step->op == STEP_MAP)
        return avro_resolve(compiler, writer->members[0].type, reader->members[0].type,
                            add_child(compiler, step));
    return step->op != STEP_RECORD || avro_resolve_record(compiler, writer, reader, NULL, step);
}
