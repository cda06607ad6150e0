#include "worker/script/isolate.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/thread.h"

#define TICK_SIGNAL SIGVTALRM
#define TICK_MS     10
#define GRACE_TICKS 20 /* for QuickJS to stop by itself */

/* For what runs below QuickJS's last check: its own frames, ours and the tick. */
#define STACK_MARGIN (256 * KIB)

static _Thread_local struct isolate *volatile running;

/* --- Time --- */

static void on_tick(int signal)
{
    struct isolate *isolate = running;

    (void)signal;
    if (!isolate)
        return;
    if (event_is_set(isolate->cancel))
        isolate_note_breach(isolate, BREACH_CANCEL);
    if (isolate->ticks++ * TICK_MS >= isolate->limits.timeout) /* the first may come at once */
        isolate_note_breach(isolate, BREACH_TIME);
    if (isolate->breach && ++isolate->ticks_in_breach > GRACE_TICKS && isolate->may_escape)
        siglongjmp(isolate->escape, 1);
}

static int on_poll(JSRuntime *runtime, void *context)
{
    struct isolate *isolate = context;

    (void)runtime;
    if (!event_is_set(isolate->cancel) && !isolate->breach)
        return false;
    isolate_note_breach(isolate, BREACH_CANCEL);
    isolate->was_interrupted = true;
    return true;
}

/*
 * The linker sends localtime_r() here. It is the one call by which QuickJS takes a lock of the C
 * library's, which an escape must not leave held. This also keeps a script's dates in UTC. Any
 * caller but a script gets the real thing.
 */
struct tm *real_localtime(const time_t *time, struct tm *out) __asm__("__real_localtime_r");
struct tm *isolate_localtime(const time_t *time, struct tm *out) __asm__("__wrap_localtime_r");

struct tm *isolate_localtime(const time_t *time, struct tm *out)
{
    struct isolate *isolate = running;

    return isolate ? SHIELDED(isolate, gmtime_r(time, out)) : real_localtime(time, out);
}

static void handle_ticks(void)
{
    /* Without SA_NODEFER, an escape would leave the signal blocked. */
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_NODEFER};

    sigaction(TICK_SIGNAL, &action, NULL);
}

static bool start_ticking(struct isolate *isolate, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const struct timespec tick = {.tv_nsec = TICK_MS * 1000000};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    sigset_t signals;

    pthread_once(&once, handle_ticks);
    sigemptyset(&signals);
    sigaddset(&signals, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);

    event._sigev_un._tid = gettid(); /* glibc has no better name for it */
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &isolate->timer) != 0)
        return fail(err, "cannot make a timer for the script: %s", strerror(errno));
    timer_settime(isolate->timer, 0, &(struct itimerspec){tick, tick}, NULL);
    isolate->is_ticking = true;
    return true;
}

void isolate_pause(struct isolate *isolate)
{
    if (isolate->is_ticking)
        timer_delete(isolate->timer);
    isolate->is_ticking = false;
}

/* --- Stack --- */

/* `ulimit -s` may have given the thread less than the script is allowed. */
static void limit_stack(struct isolate *isolate)
{
    JSRuntime *runtime = JS_GetRuntime(isolate->js);
    size_t left = thread_stack_left(), spare = left - MIN(left / 2, STACK_MARGIN);

    JS_UpdateStackTop(runtime);
    JS_SetMaxStackSize(runtime, MIN(spare, (size_t)isolate->limits.max_stack_kb * KIB));
}

/* --- Errors --- */

/* Frees `value`. It gives no text where that would throw again. */
static void copy_text(struct isolate *isolate, JSValue value, char *to, size_t capacity)
{
    JSContext *js = isolate->js;
    const char *text = JS_IsException(value) ? NULL : ESCAPABLE(isolate, JS_ToCString(js, value));

    text_copy(to, capacity, text ? text : "");
    JS_FreeCString(js, text);
    JS_FreeValue(js, value);
    JS_FreeValue(js, JS_GetException(js));
}

bool isolate_threw(struct isolate *isolate, struct error *err)
{
    JSContext *js = isolate->js;
    JSValue thrown = JS_GetException(js);
    bool is_error = JS_IsError(js, thrown);
    char trace[4 * KIB] = "", text[512] = "";

    if (is_error)
        copy_text(isolate, ESCAPABLE(isolate, JS_GetPropertyStr(js, thrown, "stack")), trace,
                  sizeof(trace));
    isolate->line = script_line_of(trace, isolate->was_interrupted);
    if (!isolate->breach)
        copy_text(
            isolate,
            is_error ? JS_DupValue(js, thrown)
                     : ESCAPABLE(isolate, JS_JSONStringify(js, thrown, JS_UNDEFINED, JS_UNDEFINED)),
            text, sizeof(text));
    JS_FreeValue(js, thrown);
    text_make_printable(text);

    if (text_equal(text, "InternalError: stack overflow"))
        return fail_row(err, "the script needs more stack than max_stack_kb (%" PRId64 ")",
                        isolate->limits.max_stack_kb) ||
               with_hint(err, "look for endless recursion, or raise the limit");
    if (is_error && text[0])
        return fail_row(err, "%s", text);
    return fail_row(err, "the script threw %s", text[0] ? text : "a value that has no text") ||
           with_hint(err, "throw an Error to be told its line");
}

static bool report_breach(const struct isolate *isolate, bool has_escaped, struct error *err)
{
    if (isolate->breach == BREACH_CANCEL)
        return fail(err, "interrupted");
    if (isolate->breach == BREACH_MEMORY)
        return fail_row(err, "the script needs more memory than max_memory_mb (%" PRId64 ")",
                        isolate->limits.max_memory_mb) ||
               with_hint(err, "look at what it keeps, also between rows, or raise the limit");
    return fail_row(err, "the script ran for longer than its timeout (%" PRId64 " ms)",
                    isolate->limits.timeout) ||
           with_hint(err, "look for %s, or raise the limit",
                     has_escaped ? "a slow call of a built-in function" : "an endless loop");
}

/* --- The runtime --- */

static JSModuleDef *refuse_import(JSContext *js, const char *name, void *context)
{
    (void)context;
    JS_ThrowReferenceError(js, "a script cannot import \"%s\", or any other module", name);
    return NULL;
}

void isolate_open(struct isolate *isolate)
{
    isolate->breach = BREACH_NONE;
    isolate->may_escape = isolate->was_interrupted = false;
    isolate->ticks_in_breach = 0;

    JSRuntime *runtime = heap_open(isolate);
    JS_SetInterruptHandler(runtime, on_poll, isolate);
    JS_SetModuleLoaderFunc(runtime, NULL, refuse_import, NULL);
    isolate->js = xcheck(JS_NewContext(runtime));

    /* It takes a lock that all runtimes share, and a script has no other thread to talk to. */
    JSValue global = JS_GetGlobalObject(isolate->js);
    JS_DeleteProperty(isolate->js, global, JS_NewAtom(isolate->js, "Atomics"), 0);
    JS_FreeValue(isolate->js, global);
}

void isolate_close(struct isolate *isolate)
{
    isolate_pause(isolate);
    if (isolate->js)
        heap_close(&isolate->heap);
    isolate->js = NULL;
}

static bool end_in_breach(struct isolate *isolate, bool has_escaped, struct error *err)
{
    running = NULL;
    isolate_close(isolate);
    return report_breach(isolate, has_escaped, err);
}

bool isolate_run(struct isolate *isolate, bool (*work)(void *context, struct error *err),
                 void *context, struct error *err)
{
    isolate->line = (struct script_line){0};
    if (UNLIKELY(!isolate->is_ticking)) {
        if (!start_ticking(isolate, err))
            return false;
        limit_stack(isolate);
    }
    heap_collect_in_time(isolate);
    if (sigsetjmp(isolate->escape, false))
        return end_in_breach(isolate, true, err);

    isolate->ticks = 0;
    running = isolate;
    bool ok = work(context, err);
    running = NULL;
    return isolate->breach ? end_in_breach(isolate, false, err) : ok;
}
