#include "worker/script/console.h"

#include "common/log.h"

#define PERIOD_MS        10000
#define LINES_PER_PERIOD 100

/* On the stack, since a call may be escaped from. */
struct line {
    char text[KIB];
    size_t size;
};

static void add(void *context, const char *data, size_t size)
{
    struct line *line = context;

    size = MIN(size, sizeof(line->text) - 1 - line->size);
    memcpy(line->text + line->size, data, size);
    line->size += size;
}

static void add_value(JSContext *js, struct line *line, JSValue value)
{
    const JSPrintValueOptions options = {
        .max_depth = 3, .max_string_length = sizeof(line->text), .max_item_count = 50};
    const char *text = JS_IsString(value) ? JS_ToCString(js, value) : NULL;

    if (text)
        add(line, text, strlen(text));
    else
        JS_PrintValue(js, add, line, value, &options);
    JS_FreeCString(js, text);
}

static bool admit(struct console *console)
{
    int64_t now = clock_now();

    if (now >= console->period_end) {
        console->period_end = now + PERIOD_MS;
        console->lines = 0;
    }
    if (++console->lines == LINES_PER_PERIOD + 1)
        log_warn("%s: console lines beyond %d in %d s are left out", console->speaker,
                 LINES_PER_PERIOD, PERIOD_MS / 1000);
    return console->lines <= LINES_PER_PERIOD;
}

static JSValue write_line(JSContext *js, JSValue self, int count, JSValue *values, int level)
{
    struct console *console = JS_GetContextOpaque(js);

    (void)self;
    if (!SHIELDED(console->isolate, admit(console)))
        return JS_UNDEFINED;

    struct line line = {0};
    for (int i = 0; i < count; i++) {
        add(&line, " ", i > 0);
        add_value(js, &line, values[i]);
    }
    text_make_printable(line.text);
    SHIELDED(console->isolate, (log_write(level, "%s: %s", console->speaker, line.text), true));
    return JS_UNDEFINED;
}

void console_install(struct console *console)
{
    static const JSCFunctionListEntry methods[] = {
        JS_CFUNC_MAGIC_DEF("debug", 0, write_line, LOG_LEVEL_DEBUG),
        JS_CFUNC_MAGIC_DEF("log", 0, write_line, LOG_LEVEL_INFO),
        JS_CFUNC_MAGIC_DEF("info", 0, write_line, LOG_LEVEL_INFO),
        JS_CFUNC_MAGIC_DEF("warn", 0, write_line, LOG_LEVEL_WARN),
        JS_CFUNC_MAGIC_DEF("error", 0, write_line, LOG_LEVEL_ERROR),
    };
    static const JSCFunctionListEntry object = JS_OBJECT_DEF(
        "console", methods, COUNT_OF(methods), JS_PROP_WRITABLE | JS_PROP_CONFIGURABLE);
    JSContext *js = console->isolate->js;
    JSValue global = JS_GetGlobalObject(js);

    JS_SetContextOpaque(js, console);
    JS_SetPropertyFunctionList(js, global, &object, 1);
    JS_FreeValue(js, global);
}
