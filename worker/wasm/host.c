#include "worker/wasm/host.h"

#include <sys/random.h>

#include "common/clock.h"
#include "common/log.h"

#define WASI "wasi_snapshot_preview1"

#define LOG_PERIOD_MS    60000
#define LINES_PER_PERIOD 100

/* Time is not checked inside an import, so each does a bounded amount of work. */
#define MAX_VECTORS       16
#define MAX_PRINTED       (4 * KIB) /* from each vector */
#define MAX_SUBSCRIPTIONS 1024
#define MAX_RANDOM_BYTES  MIB

enum wasi_errno {
    WASI_OK = 0,
    WASI_BADF = 8,
    WASI_FAULT = 21,
    WASI_INVAL = 28,
    WASI_IO = 29,
    WASI_NOSYS = 52,
    STOP = -1, /* not an errno: the call ends, with the host's `failure` */
};

typedef enum wasi_errno import_function(struct host *host, const union wt_value *args);

static bool store(struct host *host, uint64_t address, const void *value, size_t size)
{
    void *to = memory_at(&host->memory, address, size);

    if (to)
        memcpy(to, value, size);
    return to;
}

/* --- The ABI --- */

static const char *get_bytes(struct host *host, const union wt_value *args, const char *import)
{
    const char *data = memory_at(&host->memory, args[0].u32, args[1].u32);

    if (!data)
        error_set(&host->failure, ERROR_BAD_ROW,
                  "the module gave runnel.%s bytes from outside its memory", import);
    return data;
}

static enum wasi_errno write_output(struct host *host, const union wt_value *args)
{
    const char *data = get_bytes(host, args, "write");

    if (!data)
        return STOP;
    buf_add(&host->output, data, args[1].u32);
    if (!host->output.overflowed)
        return WASI_OK;
    error_set(&host->failure, ERROR_BAD_ROW, "the module's output is larger than %zu MiB",
              host->output.limit / MIB);
    return STOP;
}

static enum wasi_errno report_failure(struct host *host, const union wt_value *args)
{
    const char *data = get_bytes(host, args, "fail");

    if (!data)
        return STOP;
    error_set(&host->failure, ERROR_BAD_ROW, "the module failed: %.*s",
              (int)MIN(args[1].u32, sizeof(host->line)), data);
    host->has_failed = true;
    return WASI_OK;
}

/* --- WASI --- */

void host_end_line(struct host *host)
{
    if (host->line_size == 0)
        return;
    host->line[host->line_size] = '\0';
    host->line_size = 0;
    text_make_printable(host->line);
    if (clock_now() >= host->log_period_end) {
        host->log_period_end = clock_now() + LOG_PERIOD_MS;
        host->lines_in_period = 0;
    }
    if (++host->lines_in_period <= LINES_PER_PERIOD)
        log_info("node \"%s\": the module printed: %s", host->node, host->line);
    else if (host->lines_in_period == LINES_PER_PERIOD + 1)
        log_warn(
            "node \"%s\": the module prints more than %d lines a minute; the rest are left out",
            host->node, LINES_PER_PERIOD);
}

static void print(struct host *host, struct str text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            host_end_line(host);
        else if (host->line_size + 1 < sizeof(host->line))
            host->line[host->line_size++] = text.data[i];
    }
}

static enum wasi_errno fd_write(struct host *host, const union wt_value *args)
{
    struct {
        uint32_t address, size;
    } vector;
    size_t count = MIN(args[2].u32, MAX_VECTORS);
    const char *vectors = memory_at(&host->memory, args[1].u32, count * sizeof(vector));
    uint32_t written = 0;

    if (args[0].u32 != 1 && args[0].u32 != 2)
        return WASI_BADF;
    if (!vectors)
        return WASI_FAULT;
    for (size_t i = 0; i < count; i++) {
        memcpy(&vector, vectors + i * sizeof(vector), sizeof(vector));

        const char *text = memory_at(&host->memory, vector.address, vector.size);
        if (!text)
            return WASI_FAULT;
        print(host, (struct str){text, MIN(vector.size, MAX_PRINTED)});
        written += vector.size;
    }
    return store(host, args[3].u32, &written, sizeof(written)) ? WASI_OK : WASI_FAULT;
}

static enum wasi_errno clock_time_get(struct host *host, const union wt_value *args)
{
    int64_t ns = (args[0].u32 == 0 ? clock_wall() : clock_now()) * 1000000;

    return store(host, args[2].u32, &ns, sizeof(ns)) ? WASI_OK : WASI_FAULT;
}

static enum wasi_errno random_get(struct host *host, const union wt_value *args)
{
    size_t size = args[1].u32;
    void *to = memory_at(&host->memory, args[0].u32, size);

    if (!to)
        return WASI_FAULT;
    if (size > MAX_RANDOM_BYTES)
        return WASI_INVAL;
    return getrandom(to, size, 0) == (ssize_t)size ? WASI_OK : WASI_IO;
}

/* Nothing is waited for: every subscription is reported at once. */
static enum wasi_errno poll_oneoff(struct host *host, const union wt_value *args)
{
    enum {
        SUBSCRIPTION_SIZE = 48,
        SUBSCRIPTION_KIND = 8,
        EVENT_SIZE = 32,
        EVENT_KIND = 10
    };
    uint32_t count = args[2].u32;

    if (count > MAX_SUBSCRIPTIONS)
        return WASI_INVAL;
    for (size_t i = 0; i < count; i++) {
        const char *subscription =
            memory_at(&host->memory, args[0].u32 + i * SUBSCRIPTION_SIZE, SUBSCRIPTION_SIZE);
        char event[EVENT_SIZE] = {0};

        if (!subscription)
            return WASI_FAULT;
        memcpy(event, subscription, sizeof(uint64_t)); /* the caller's own tag */
        event[EVENT_KIND] = subscription[SUBSCRIPTION_KIND];
        if (!store(host, args[1].u32 + i * EVENT_SIZE, event, EVENT_SIZE))
            return WASI_FAULT;
    }
    return store(host, args[3].u32, &count, sizeof(count)) ? WASI_OK : WASI_FAULT;
}

static enum wasi_errno proc_exit(struct host *host, const union wt_value *args)
{
    error_set(&host->failure, ERROR_BAD_ROW, "the module exited with status %u", args[0].u32);
    return STOP;
}

/* There are no arguments and no variables. */
static enum wasi_errno sizes_get(struct host *host, const union wt_value *args)
{
    const uint32_t zero = 0;
    bool ok = store(host, args[0].u32, &zero, sizeof(zero)) &&
              store(host, args[1].u32, &zero, sizeof(zero));

    return ok ? WASI_OK : WASI_FAULT;
}

/* --- Linking --- */

struct import {
    const char *module, *name, *signature;
    import_function *function;
    enum wasi_errno answer; /* of one that has no function */
};

static const struct import imports[] = {
    {"runnel", "write", "(i32, i32) -> ()", .function = write_output},
    {"runnel", "fail", "(i32, i32) -> ()", .function = report_failure},
    {WASI, "args_get", "(i32, i32) -> (i32)", .answer = WASI_OK},
    {WASI, "args_sizes_get", "(i32, i32) -> (i32)", .function = sizes_get},
    {WASI, "clock_time_get", "(i32, i64, i32) -> (i32)", .function = clock_time_get},
    {WASI, "environ_get", "(i32, i32) -> (i32)", .answer = WASI_OK},
    {WASI, "environ_sizes_get", "(i32, i32) -> (i32)", .function = sizes_get},
    {WASI, "fd_prestat_get", "(i32, i32) -> (i32)", .answer = WASI_BADF}, /* no folder is open */
    {WASI, "fd_write", "(i32, i32, i32, i32) -> (i32)", .function = fd_write},
    {WASI, "poll_oneoff", "(i32, i32, i32, i32) -> (i32)", .function = poll_oneoff},
    {WASI, "proc_exit", "(i32) -> ()", .function = proc_exit},
    {WASI, "random_get", "(i32, i32) -> (i32)", .function = random_get},
    {WASI, "sched_yield", "() -> (i32)", .answer = WASI_OK},
};

static const struct import rest_of_wasi = {.signature = "(...) -> (i32)", .answer = WASI_NOSYS};

struct binding {
    struct host *host;
    const struct import *import;
};

/* Every import has an argument or a result, so there is always a first value. */
static struct wt_trap *dispatch(void *self, struct wt_caller *caller, union wt_value *values,
                                size_t count)
{
    const struct binding *binding = self;
    const struct import *import = binding->import;
    enum wasi_errno answer =
        import->function ? import->function(binding->host, values) : import->answer;

    (void)caller, (void)count;
    values[0].u32 = answer;
    if (answer != STOP)
        return NULL;
    binding->host->has_failed = true;
    return wt.trap_new("stop", strlen("stop"));
}

static const struct import *find_import(struct str module, struct str name)
{
    for (size_t i = 0; i < COUNT_OF(imports); i++)
        if (str_is(module, imports[i].module) && str_is(name, imports[i].name))
            return &imports[i];
    return str_is(module, WASI) ? &rest_of_wasi : NULL;
}

bool host_link(struct host *host, struct arena *arena, struct wt_context *context,
               const struct wt_import *import, struct wt_extern *out, struct error *err)
{
    struct str module = wt_str(wt.importtype_module(import));
    struct str name = wt_str(wt.importtype_name(import));
    const struct wt_func_type *type = wt.externtype_as_functype_const(wt.importtype_type(import));
    const struct import *found = find_import(module, name);

    if (!found || !type)
        return fail(err, "the module imports %.*s.%.*s, which is not available",
                    STR_EXCERPT(module), STR_EXCERPT(name)) ||
               with_hint(err, "it may import only runnel.write, runnel.fail and the functions of "
                              "WASI preview 1");

    struct signature signature = wt_signature(type);
    if (found == &rest_of_wasi ? !strstr(signature.text, "-> (i32)")
                               : !text_equal(signature.text, found->signature))
        return fail(err, "the module imports %.*s.%.*s as %s, but it is %s", STR_EXCERPT(module),
                    STR_EXCERPT(name), signature.text, found->signature);

    struct binding *binding = ARENA_NEW(arena, struct binding, 1);
    *binding = (struct binding){host, found};
    out->kind = WT_EXTERN_FUNC;
    wt.func_new_unchecked(context, type, dispatch, binding, NULL, &out->func);
    return true;
}
