/* This runs once in an isolate's life, so it leaves its few values for isolate_close() to free. */
#include "worker/script/load.h"

#include <ctype.h>

#include "worker/script/typescript.h"

#define PROCESS_EXPORT "$process"

/* The ways to read a text, in the order tried. None moves a line. */
static const struct form {
    const char *prefix, *suffix;
    int type;
} forms[] = {
    {"", "", JS_EVAL_TYPE_GLOBAL},
    {EXPRESSION_PREFIX, "", JS_EVAL_TYPE_GLOBAL},
    {"", "\n;export const " PROCESS_EXPORT " = typeof process === 'function' && process",
     JS_EVAL_TYPE_MODULE},
};

static JSValue compile_as(struct isolate *isolate, const struct form *form, const char *code)
{
    JSContext *js = isolate->js;
    size_t size = strlen(form->prefix) + strlen(code) + strlen(form->suffix);
    char *text = js_malloc(js, size + 1);

    if (!text)
        return JS_EXCEPTION;
    snprintf(text, size + 1, "%s%s%s", form->prefix, code, form->suffix);

    JSValue compiled = ESCAPABLE(
        isolate, JS_Eval(js, text, size, SCRIPT_FILE, form->type | JS_EVAL_FLAG_COMPILE_ONLY));
    js_free(js, text);
    return compiled;
}

/* How far the compiler got before `error`. One that has no place came after the whole text. */
static int64_t reach_of(JSContext *js, const struct form *form, JSValue error)
{
    int32_t line = 0, column = 0;

    JS_ToInt32(js, &line, JS_GetPropertyStr(js, error, "lineNumber"));
    JS_ToInt32(js, &column, JS_GetPropertyStr(js, error, "columnNumber"));
    if (line == 1)
        column -= (int32_t)strlen(form->prefix);
    return line ? ((int64_t)line << 32) + column : INT64_MAX;
}

/* If no form fits, the one that got furthest is taken to be what was meant. */
static JSValue compile(struct isolate *isolate, const char *code)
{
    JSContext *js = isolate->js;
    JSValue best = JS_NULL;
    int64_t best_reach = 0;

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        JSValue compiled = compile_as(isolate, &forms[i], code);

        if (!JS_IsException(compiled) || isolate->breach)
            return compiled;

        JSValue error = JS_GetException(js);
        int64_t reach = reach_of(js, &forms[i], error);
        if (reach > best_reach) {
            best = error;
            best_reach = reach;
        }
    }
    return JS_Throw(js, best);
}

/* Of the functions that `scope` lists: the one called `name`, or else the only one. */
static JSValue pick(JSContext *js, JSValue scope, const char *name)
{
    JSAtom wanted = name ? JS_NewAtom(js, name) : JS_ATOM_NULL;
    JSValue found = JS_UNDEFINED;
    JSPropertyEnum *keys;
    uint32_t count, functions = 0;

    if (JS_GetOwnPropertyNames(js, &keys, &count, scope, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY) < 0)
        return JS_EXCEPTION;
    for (uint32_t i = 0; i < count; i++) {
        JSValue value = JS_GetProperty(js, scope, keys[i].atom);

        if (!JS_IsFunction(js, value))
            continue;
        if (keys[i].atom == wanted)
            return value;
        found = functions++ == 0 ? value : JS_UNDEFINED;
    }
    return found;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

/* The top-level function of that name, or undefined. Only code can see a `const` or a `let`. */
static JSValue look_up(JSContext *js, struct str name)
{
    char code[256];
    int size = snprintf(code, sizeof(code), "(%.*s)", (int)name.size, name.data);
    JSValue value =
        size < (int)sizeof(code) ? JS_Eval(js, code, size, "", JS_EVAL_TYPE_GLOBAL) : JS_UNDEFINED;

    JS_FreeValue(js, JS_GetException(js));
    return JS_IsFunction(js, value) ? value : JS_UNDEFINED;
}

/* An object of a program's own functions. Nothing lists its constants, so each name is tried. */
static JSValue list_functions(JSContext *js, const char *code)
{
    JSValue global = JS_GetGlobalObject(js), functions = JS_NewObjectProto(js, JS_NULL);
    JSPropertyEnum *keys;
    uint32_t count;

    if (JS_GetOwnPropertyNames(js, &keys, &count, global, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY) <
        0)
        return JS_EXCEPTION;
    for (uint32_t i = 0; i < count; i++)
        JS_SetProperty(js, functions, keys[i].atom, JS_GetProperty(js, global, keys[i].atom));
    for (struct str name = {code, 0}; *name.data; name.data += MAX(name.size, 1)) {
        for (name.size = 0; is_in_name(name.data[name.size]);)
            name.size++;

        const char *end = name.data + name.size;
        bool is_assigned = name.size > 0 && end[strspn(end, " \t\r\n")] == '=';
        JSValue value = is_assigned ? look_up(js, name) : JS_UNDEFINED;
        if (JS_IsUndefined(value))
            continue;

        JSAtom key = JS_NewAtomLen(js, name.data, name.size);
        if (!JS_SameValue(js, value, JS_GetProperty(js, global, key))) /* as a built-in one is */
            JS_SetProperty(js, functions, key, value);
    }
    return functions;
}

/* `BigInt.prototype.toJSON = function ...` is an expression too, but not one to call for rows. */
static bool is_method(JSContext *js, const char *code, JSValue functions, JSValue function)
{
    JSAtom name = JS_ValueToAtom(js, JS_GetPropertyStr(js, function, "name"));
    const char *text = JS_ToCString(js, function), *at = NULL;

    if (!name || !text || JS_SameValue(js, function, JS_GetProperty(js, functions, name)))
        return false;
    for (const char *next = code; *text && (next = strstr(next, text)); next++)
        at = next;
    while (at && at > code && isspace((unsigned char)at[-1]))
        at--;
    return at && at > code && at[-1] == '=';
}

static JSValue run_program(JSContext *js, JSValue program, const char *code, const char *own_name)
{
    JSValue last = JS_EvalFunction(js, program);

    if (JS_IsException(last))
        return last;

    JSValue process = look_up(js, str_from("process"));
    if (!JS_IsUndefined(process))
        return process;

    JSValue functions = list_functions(js, code);
    if (JS_IsException(functions))
        return functions;

    JSValue named = own_name ? JS_GetPropertyStr(js, functions, own_name) : JS_UNDEFINED;
    if (JS_IsFunction(js, named))
        return named;
    if (JS_IsFunction(js, last) && !is_method(js, code, functions, last))
        return last;
    return pick(js, functions, NULL);
}

static JSValue run_module(JSContext *js, JSValue module, const char *own_name)
{
    JSValue promise = JS_EvalFunction(js, JS_DupValue(js, module));

    if (JS_IsException(promise))
        return promise;
    if (JS_PromiseState(js, promise) == JS_PROMISE_REJECTED)
        return JS_Throw(js, JS_PromiseResult(js, promise));
    if (JS_PromiseState(js, promise) == JS_PROMISE_PENDING)
        return JS_ThrowSyntaxError(js, "await is not supported");

    JSValue exports = JS_GetModuleNamespace(js, JS_VALUE_GET_PTR(module));
    JSValue function = JS_GetPropertyStr(js, exports, "default");
    if (!JS_IsFunction(js, function))
        function = JS_GetPropertyStr(js, exports, PROCESS_EXPORT);
    return JS_IsFunction(js, function) ? function : pick(js, exports, own_name);
}

static bool is_async(JSContext *js, JSValue function)
{
    JSValue kind = JS_GetPropertyStr(js, JS_GetPropertyStr(js, function, "constructor"), "name");
    const char *name = JS_IsString(kind) ? JS_ToCString(js, kind) : NULL;

    return name && text_starts_with(name, "Async");
}

bool load_function(struct isolate *isolate, const char *code, const char *own_name,
                   JSValue *function, struct error *err)
{
    JSContext *js = isolate->js;
    JSValue compiled = compile(isolate, code);

    if (JS_IsException(compiled))
        return isolate_threw(isolate, err);
    *function = ESCAPABLE(isolate, JS_VALUE_GET_TAG(compiled) == JS_TAG_MODULE
                                       ? run_module(js, compiled, own_name)
                                       : run_program(js, compiled, code, own_name));
    if (JS_IsException(*function))
        return isolate_threw(isolate, err);
    if (!JS_IsFunction(js, *function))
        return fail(err, "cannot tell which function of the script to call") ||
               with_hint(err, "name it process, or make it the whole script");
    if (ESCAPABLE(isolate, is_async(js, *function)))
        return fail(err, "an async function is not supported") ||
               with_hint(err, "remove \"async\", as a script has nothing to wait for");
    return true;
}
