#include "worker/script/typescript.h"

#include <pthread.h>

/* From worker/script/typescript.js; see the Makefile. */
extern const uint8_t typescript_bytecode[];
extern const uint32_t typescript_bytecode_size;

struct translation {
    const char *source, *code;
};

/* It holds no more than the scripts of the pipeline file. */
static struct {
    pthread_mutex_t lock;
    struct arena arena;
    struct translation *items;
    size_t count;
} done = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct job {
    struct isolate isolate;
    const char *source;
    const char *code; /* in the isolate */
};

/* The isolate is closed right after, so no value needs freeing. */
static bool run_sucrase(void *context, struct error *err)
{
    struct job *job = context;
    struct isolate *isolate = &job->isolate;
    JSContext *js = isolate->js;
    JSValue function = JS_EvalFunction(
        js, JS_ReadObject(js, typescript_bytecode, typescript_bytecode_size, JS_READ_OBJ_BYTECODE));
    JSValue arguments[] = {JS_NewString(js, job->source), JS_NewString(js, SCRIPT_FILE),
                           JS_NewString(js, EXPRESSION_PREFIX)};
    JSValue code =
        ESCAPABLE(isolate, JS_Call(js, function, JS_UNDEFINED, COUNT_OF(arguments), arguments));

    return (!JS_IsException(code) && (job->code = JS_ToCString(js, code))) ||
           isolate_threw(isolate, err);
}

static const char *find_or_transpile(const char *source, struct script_line *line,
                                     struct error *err)
{
    for (size_t i = 0; i < done.count; i++)
        if (text_equal(done.items[i].source, source))
            return done.items[i].code;

    /* A script's own limits are for what it does, so they may be too tight for this. */
    struct job job = {
        .isolate.limits = {.timeout = 30000, .max_memory_mb = 512, .max_stack_kb = 4096},
        .source = source,
    };
    const char *code = NULL;

    isolate_open(&job.isolate);
    if (isolate_run(&job.isolate, run_sucrase, &job, err)) {
        code = arena_strdup(&done.arena, job.code);
        *ARENA_PUSH(&done.arena, done.items, done.count) =
            (struct translation){arena_strdup(&done.arena, source), code};
    } else if (job.isolate.breach) {
        error_set(err, ERROR_FATAL, "the script is too large or intricate to transpile");
        error_hint(err, "compile it to JavaScript beforehand");
    }
    *line = job.isolate.line;
    isolate_close(&job.isolate);
    return code;
}

const char *typescript_transpile(const char *source, struct script_line *line, struct error *err)
{
    pthread_mutex_lock(&done.lock);
    const char *code = find_or_transpile(source, line, err);
    pthread_mutex_unlock(&done.lock);
    return code;
}
