#include "worker/script/script.h"

#include "common/alloc.h"
#include "worker/script/console.h"
#include "worker/script/load.h"
#include "worker/script/typescript.h"
#include "worker/script/values.h"

struct script {
    struct script_setup setup;
    const char *code; /* JavaScript, with the lines of what the user wrote */
    struct isolate isolate;
    struct console console;
    struct values values;
    JSValue function;
    JSValue *arguments;
};

/* The work of one row: `rows` and `op` for a transform, or else `result`. */
struct call {
    struct script *script;
    const struct ArrowArray *input;
    size_t row;
    struct batch_builder *rows;
    enum row_op op;
    struct column *result;
};

bool script_check_options(const struct script_options *options, struct error *err)
{
    const struct doc *script = options->script;

    if (!doc_text(script))
        return fail_at(err, script->place, "\"script\" must be text, not %s",
                       doc_describe(script)) ||
               with_hint(err, "write it on the lines below \"script: |\"");
    return true;
}

static bool refuse_promises(struct error *err)
{
    return fail_row(err, "a Promise is not supported, nor is async, await or import()") ||
           with_hint(err, "return the value itself, as a script has nothing to wait for");
}

/* --- Starting --- */

static bool load(void *context, struct error *err)
{
    struct script *script = context;
    struct isolate *isolate = &script->isolate;

    console_install(&script->console);
    return values_bind(&script->values, err) &&
           load_function(isolate, script->code, script->setup.function, &script->function, err) &&
           (!JS_IsJobPending(JS_GetRuntime(isolate->js)) || refuse_promises(err));
}

static bool start(struct script *script, struct error *err)
{
    isolate_open(&script->isolate);

    bool ok = isolate_run(&script->isolate, load, script, err);
    isolate_pause(&script->isolate);
    if (ok)
        return true;
    isolate_close(&script->isolate);
    err->class = ERROR_FATAL; /* no row has a part in it */
    return script_locate(script->setup.options->script, script->isolate.line, err);
}

static bool transpile(struct script *script, struct error *err)
{
    const struct script_options *options = script->setup.options;
    struct script_line line = {0};

    script->code = options->script->text;
    if (options->language < LANGUAGE_TYPESCRIPT ||
        (script->code = typescript_transpile(script->code, &line, err)))
        return true;
    err->class = ERROR_FATAL;
    return script_locate(options->script, line, err);
}

struct script *script_new(struct script_setup setup, struct error *err)
{
    struct script *script = xcalloc(1, sizeof(*script));
    struct arena *arena = &script->values.arena;

    script->setup = setup;
    script->isolate.limits = setup.options->limits;
    script->isolate.cancel = setup.cancel;
    values_init(&script->values, &script->isolate, setup.input, setup.output);
    script->arguments = ARENA_NEW(arena, JSValue, setup.input->child_count + 1);
    script->console.isolate = &script->isolate;
    script->console.speaker = setup.function ? arena_printf(arena, "node \"%s\": function \"%s\"",
                                                            setup.node, setup.function)
                                             : arena_printf(arena, "node \"%s\"", setup.node);
    if (transpile(script, err) && start(script, err))
        return script;
    script_free(script);
    return NULL;
}

void script_free(struct script *script)
{
    if (!script)
        return;
    isolate_close(&script->isolate);
    values_destroy(&script->values);
    free(script);
}

void script_pause(struct script *script)
{
    isolate_pause(&script->isolate);
}

/* --- Calling --- */

static JSValue invoke(const struct call *call)
{
    struct script *script = call->script;
    struct isolate *isolate = &script->isolate;
    struct shape *input = script->values.input;
    size_t count = call->rows ? 1 : input->field->child_count, made = 0;
    JSValue *arguments = script->arguments, result = JS_EXCEPTION;

    for (; made < count; made++) {
        arguments[made] = call->rows ? to_script(&script->values, input, call->input, call->row)
                                     : to_script(&script->values, &input->children[made],
                                                 call->input->children[made], call->row);
        if (JS_IsException(arguments[made]))
            break;
    }
    if (made == count)
        result = ESCAPABLE(
            isolate, JS_Call(isolate->js, script->function, JS_UNDEFINED, (int)count, arguments));
    while (made > 0)
        JS_FreeValue(isolate->js, arguments[--made]);
    return result;
}

static bool work(void *context, struct error *err)
{
    const struct call *call = context;
    struct values *values = &call->script->values;
    JSContext *js = values->isolate->js;
    bool ok;

    values_reset(values);
    JSValue result = invoke(call);
    if (JS_IsException(result))
        ok = isolate_threw(values->isolate, err);
    else if ((int)JS_PromiseState(js, result) >= 0)
        ok = refuse_promises(err);
    else if (call->rows)
        ok = rows_from_script(values, result, call->op, call->rows, err);
    else
        ok = from_script(values, values->output, result, call->result, err) ||
             with_context(err, "its result");
    JS_FreeValue(js, result);
    return ok;
}

static bool run(struct call *call, struct error *err)
{
    struct script *script = call->script;
    struct isolate *isolate = &script->isolate;

    if (UNLIKELY(event_is_set(isolate->cancel)))
        return fail(err, "interrupted");
    if (UNLIKELY(!isolate->js) && !start(script, err))
        return false;

    bool ok = isolate_run(isolate, work, call, err);

    /* A job never runs, and only closing gets rid of it. */
    if (isolate->js && JS_IsJobPending(JS_GetRuntime(isolate->js))) {
        isolate_close(isolate);
        ok = ok && refuse_promises(err);
    }
    return ok || script_locate(script->setup.options->script, isolate->line, err);
}

bool script_map_row(struct script *script, const struct batch *batch, size_t row,
                    struct batch_builder *output, struct error *err)
{
    struct call call = {script, &batch->array, row, .rows = output, .op = batch->ops[row]};
    size_t rows = batch_builder_rows(output), bytes = output->bytes;

    if (run(&call, err))
        return true;
    column_truncate(&output->root, rows);
    output->bytes = bytes;
    return false;
}

bool script_apply(struct script *script, const struct ArrowArray *arguments, size_t row,
                  struct column *result, struct error *err)
{
    size_t rows = result->length;

    if (run(&(struct call){script, arguments, row, .result = result}, err))
        return true;
    column_truncate(result, rows);
    return false;
}
