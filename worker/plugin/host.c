/*
 * What a plugin may call. A failure is kept until the callback returns, so one that the plugin
 * overlooks still cannot cost a row.
 */
#include <stdarg.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/log.h"
#include "worker/arrow/foreign.h"
#include "worker/engine/intake.h"
#include "worker/engine/metrics.h"
#include "worker/plugin/instance.h"

static struct instance *instance_of(struct runnel_host *host)
{
    return (struct instance *)host;
}

/* The first failure is the cause. But what is fatal must not pass for something less. */
static bool keep_failure(struct instance *instance, const struct error *err)
{
    if (!instance->has_failed) {
        instance->error = *err;
    } else if (err->class == ERROR_FATAL && instance->error.class != ERROR_FATAL) {
        instance->error.class = ERROR_FATAL;
        error_prefix(&instance->error, "%s", err->message);
    }
    instance->has_failed = true;
    return false;
}

static bool require(const struct instance *instance, bool is_allowed, const char *function,
                    struct error *err)
{
    return is_allowed || fail(err, "the plugin cannot call %s() from this callback of a %s",
                              function, kind_name(instance->extension->abi.kind));
}

PRINTF(3, 4)
static bool host_fail(struct runnel_host *host, enum runnel_error error, const char *format, ...)
{
    struct error err = {.class = error == RUNNEL_TRANSIENT ? ERROR_TRANSIENT
                                 : error == RUNNEL_BAD_ROW ? ERROR_BAD_ROW
                                                           : ERROR_FATAL};
    va_list args;

    va_start(args, format);
    vsnprintf(err.message, sizeof(err.message), format, args);
    va_end(args);
    return keep_failure(instance_of(host), &err);
}

/* --- Output --- */

static bool check_emit(const struct instance *instance, const struct ArrowArray *array,
                       struct error *err)
{
    bool is_transform = instance->extension->abi.kind == RUNNEL_TRANSFORM;
    enum step step = instance->step;

    if (!require(instance,
                 is_transform ? step == STEP_PROCESS || step == STEP_MARK : step == STEP_READ,
                 "emit", err))
        return false;
    if (!array->release)
        return fail(err, "the plugin emitted a batch that was released already");
    return step != STEP_MARK || instance_gives_ops(instance) ||
           fail(err, "the plugin emitted rows at a marker, but has no " OP_COLUMN " to give them");
}

/*
 * Whether an emitted batch may be one that no second call would make again: a source's position is
 * past its rows, and a transform that remembers may have held them back, or counted them.
 */
static bool is_unrepeatable(const struct runnel_extension *abi)
{
    return abi->kind == RUNNEL_SOURCE || abi->mark || abi->has_state;
}

static bool pass_on(struct instance *instance, struct batch *batch, struct error *err)
{
    struct node *node = instance->node;

    instance->rows_emitted += batch_rows(batch);
    if (instance->step == STEP_READ)
        return node_emit_read(node, batch, err);
    return node_emit(node, batch, err) &&
           (!is_unrepeatable(&instance->extension->abi) || intake_let_stand(node->task, err));
}

static bool emit(struct instance *instance, struct ArrowArray *array, struct error *err)
{
    struct batch *batch =
        batch_import(instance->node->schema, instance->columns, array, instance->input, err);

    if (!batch) {
        if (is_unrepeatable(&instance->extension->abi))
            err->class = ERROR_FATAL;
        return with_context(err, "the plugin emitted a malformed batch");
    }

    bool ok = batch_rows(batch) == 0 || pass_on(instance, batch, err);
    batch_release(batch);
    return ok;
}

static bool host_emit(struct runnel_host *host, struct ArrowArray *batch)
{
    struct instance *instance = instance_of(host);
    struct error err;

    if (check_emit(instance, batch, &err) && emit(instance, batch, &err))
        return true;
    if (batch->release)
        batch->release(batch);
    return keep_failure(instance, &err);
}

static bool host_reject(struct runnel_host *host, const char *position, const void *payload,
                        size_t size, const char *why)
{
    struct instance *instance = instance_of(host);
    struct error err;
    char where[256];

    if (!require(instance, instance->step == STEP_READ, "reject", &err))
        return keep_failure(instance, &err);
    text_copy(where, sizeof(where), position ? position : "");
    text_make_printable(where);
    error_set(&err, size <= ROW_MAX_BYTES ? ERROR_BAD_ROW : ERROR_FATAL, "%s", why);
    if (node_reject(instance->node, where, (struct str){payload, payload ? size : 0}, &err))
        return true;
    if (where[0])
        error_prefix(&err, "%s", where);
    return keep_failure(instance, &err);
}

static bool host_write(struct runnel_host *host, const char *text, size_t size)
{
    struct instance *instance = instance_of(host);
    struct error err;

    if (!require(instance, instance->step == STEP_REWRITE, "write", &err))
        return keep_failure(instance, &err);
    buf_add(instance->text, text, size);
    return !instance->text->overflowed ||
           host_fail(host, RUNNEL_FATAL, "its text is larger than %zu MiB",
                     instance->text->limit / MIB);
}

/* --- State --- */

static bool require_state(const struct instance *instance, const char *function, struct error *err)
{
    if (!instance->extension->abi.has_state)
        return fail(err, "the plugin calls %s(), but does not declare \"has_state\"", function);
    return require(instance, instance->step != STEP_PREPARE, function, err);
}

static bool host_get_state(struct runnel_host *host, const char *key, const char **value)
{
    struct instance *instance = instance_of(host);
    struct error err;

    *value = NULL;
    return (require_state(instance, "get_state", &err) &&
            saved_get(&instance->saved, instance->node, key, value, &err)) ||
           keep_failure(instance, &err);
}

static bool host_put_state(struct runnel_host *host, const char *key, const char *value)
{
    struct instance *instance = instance_of(host);
    struct error err;

    return (require_state(instance, "put_state", &err) &&
            saved_put(&instance->saved, instance->node, key, value, &err)) ||
           keep_failure(instance, &err);
}

/* --- Metrics --- */

static bool pair_labels(const char *const *words, struct metric_label *labels, struct error *err)
{
    for (size_t i = 0; words && words[2 * i]; i++) {
        if (i == LABELS_MAX)
            return fail(err, "a metric cannot have more than %d labels", LABELS_MAX);
        labels[i] = (struct metric_label){words[2 * i], words[2 * i + 1]};
        if (!labels[i].value)
            return fail(err, "the label \"%s\" has no value", labels[i].name);
    }
    return true;
}

static struct runnel_metric *host_metric(struct runnel_host *host, enum runnel_metric_type type,
                                         const char *name, const char *help,
                                         const char *const *words)
{
    struct instance *instance = instance_of(host);
    struct metric_label labels[LABELS_MAX + 1] = {0};
    const struct metric metric = {name,
                                  type == RUNNEL_COUNTER ? METRIC_COUNTER
                                  : type == RUNNEL_GAUGE ? METRIC_GAUGE
                                                         : METRIC_HISTOGRAM,
                                  help ? help : ""};
    struct error err;

    if (require(instance, instance->node, "metric", &err) && pair_labels(words, labels, &err) &&
        node_check_series(instance->node, &metric, labels, &err))
        return (struct runnel_metric *)node_series(instance->node, &metric, labels);
    keep_failure(instance, &err);
    return NULL;
}

static void host_add(struct runnel_metric *counter, int64_t amount)
{
    series_add((struct series *)counter, amount);
}

static void host_set(struct runnel_metric *gauge, int64_t value)
{
    series_set((struct series *)gauge, value);
}

static void host_observe(struct runnel_metric *histogram, int64_t microseconds)
{
    series_observe((struct series *)histogram, microseconds);
}

/* --- Waking, logging and cancellation --- */

static void host_wake_after(struct runnel_host *host, int64_t milliseconds)
{
    struct instance *instance = instance_of(host);
    int64_t now = clock_now();
    struct error err;

    if (require(instance, instance->step == STEP_READ, "wake_after", &err))
        node_wake_at(instance->node, now + MIN(milliseconds, NEVER - now));
    else
        keep_failure(instance, &err);
}

static void host_wake(struct runnel_host *host)
{
    struct instance *instance = instance_of(host);

    if (instance->extension->abi.kind == RUNNEL_SOURCE)
        node_wake(instance->node);
}

PRINTF(3, 4)
static void host_log(struct runnel_host *host, enum runnel_log_level level, const char *format, ...)
{
    static const enum log_level levels[] = {
        [RUNNEL_DEBUG] = LOG_LEVEL_DEBUG,
        [RUNNEL_INFO] = LOG_LEVEL_INFO,
        [RUNNEL_WARN] = LOG_LEVEL_WARN,
        [RUNNEL_ERROR] = LOG_LEVEL_ERROR,
    };
    enum runnel_kind kind = instance_of(host)->extension->abi.kind;
    char message[2 * KIB];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    log_write(levels[MIN((size_t)level, COUNT_OF(levels) - 1)], "%s \"%s\": %s",
              kind_is_node(kind) ? "node" : kind_name(kind), host->name, message);
}

static bool host_is_cancelled(struct runnel_host *host)
{
    const struct node *node = instance_of(host)->node;

    return node && event_is_set(node->cancel);
}

static int host_cancel_fd(struct runnel_host *host)
{
    const struct node *node = instance_of(host)->node;

    return node ? node->cancel->fd : -1;
}

const struct runnel_host host_functions = {
    .fail = host_fail,
    .emit = host_emit,
    .reject = host_reject,
    .write = host_write,
    .get_state = host_get_state,
    .put_state = host_put_state,
    .metric = host_metric,
    .wake_after = host_wake_after,
    .wake = host_wake,
    .add = host_add,
    .set = host_set,
    .observe = host_observe,
    .log = host_log,
    .is_cancelled = host_is_cancelled,
    .cancel_fd = host_cancel_fd,
};
