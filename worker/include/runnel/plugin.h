/*
 * Runnel's interface for native plugins. It needs nothing but C99 or C++11, and a plugin links to
 * nothing of Runnel's.
 *
 * A plugin is a shared library that offers some extensions. An extension is a struct of its own,
 * a table of options that fills it, and some callbacks:
 *
 *     static bool count(struct runnel_host *host, struct ArrowArray *batch)
 *     {
 *         *(int64_t *)host->self += batch->length;
 *         return true;
 *     }
 *
 *     static const struct runnel_extension counter = {
 *         .name = "count", .kind = RUNNEL_SINK, .size = sizeof(int64_t), .process = count};
 *
 *     RUNNEL_PLUGIN(&counter)
 *
 * Threads.  Each node, and under `parallelism` each of its lanes, is an instance with a host and a
 * `self` of its own. The callbacks of one instance never overlap; those of several run side by
 * side. A host's functions are for use inside a callback, on its thread, unless they say otherwise.
 *
 * Errors.  A callback fails with `return host->fail(host, ...)`. A host function that returns
 * false or NULL has done the same, and the callback then fails whatever it returns. Of several
 * failures the first counts, unless a later one is fatal. No exception, panic or longjmp() may
 * leave a callback.
 *
 * Rows.  They cross as struct arrays of the Arrow C Data Interface, whose children are the columns,
 * and no buffer is copied. Buffers are shared, so nobody writes to one that has crossed. What the
 * host gives has an `offset` of 0 at every depth, and the text column `_gs_op`, which is "i", "u"
 * or "d" for an insert, an update or a delete. What the host takes, it may release on any thread,
 * even after `close`. All text is UTF-8.
 *
 * Versions.  While RUNNEL_ABI_VERSION stays the same, structs and enums only grow at their ends,
 * and a member left zero means what its absence meant. So a plugin runs in any Runnel that is at
 * least as new as the header that it was built with. Any other refuses it.
 */
#ifndef RUNNEL_PLUGIN_H
#define RUNNEL_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RUNNEL_ABI_VERSION 1

/* The Arrow C Data Interface prescribes this guard, so that any library can declare its structs. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE           2
#define ARROW_FLAG_MAP_KEYS_SORTED    4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#define RUNNEL_PRINTF(format_, args) __attribute__((format(printf, format_, args)))

/* --- What Runnel offers --- */

enum runnel_error {
    /* The pipeline fails, and its next run starts from the last checkpoint. */
    RUNNEL_FATAL,

    /* The host waits, then makes the same call again, so the call must be safe to repeat. */
    RUNNEL_TRANSIENT,

    /*
     * Some row is at fault, and the call has had no effect. Unless the node's `on_error` is `fail`,
     * the host halves the batch until it has that row. A source uses reject() instead.
     */
    RUNNEL_BAD_ROW,
};

enum runnel_log_level {
    RUNNEL_DEBUG,
    RUNNEL_INFO,
    RUNNEL_WARN,
    RUNNEL_ERROR,
};

enum runnel_metric_type {
    RUNNEL_COUNTER,
    RUNNEL_GAUGE,
    RUNNEL_HISTOGRAM, /* of durations */
};

struct runnel_metric;

/* One instance's view of Runnel. It lasts, with all that it points at, until `close` returns. */
struct runnel_host {
    void *self;       /* the extension's `size` bytes: zeroed, and then filled with its options */
    const char *name; /* of the node, or else of the extension */

    /* From `plan` on. */
    const char *input;         /* the node that a transform, sink or side output reads */
    uint32_t lane, lane_count; /* which of the node's instances this is, from 0 */
    int64_t batch_size;        /* the most rows that a source should emit at once */

    /*
     * Column names, joined by commas, or NULL. In `plan` it is the key of the rows to come, and a
     * source or transform may replace it. The node's own `primary_key` wins over that.
     */
    const char *primary_key;

    /* For a source to set in `configure`. */
    bool is_bounded;  /* it will end, so it can run in job mode */
    bool is_parallel; /* its lanes share its rows out among themselves */

    /* Returns false. A message is in lower case, has no full stop, and never quotes a secret. */
    bool (*fail)(struct runnel_host *host, enum runnel_error error, const char *format, ...)
        RUNNEL_PRINTF(3, 4);

    /*
     * Passes rows on from `read`, or from a transform's `process` or `mark`, and waits while a
     * reader is behind. It takes `batch` over, whether or not it succeeds.
     *
     * What a source emits stands, even if the callback then fails. So does what a transform emits
     * that has `mark` or state. Any other transform must make its rows again when it is called
     * again.
     */
    bool (*emit)(struct runnel_host *host, struct ArrowArray *batch);

    /*
     * In `read`: applies `on_error` to input that makes no row. If it returns true, the source goes
     * on past that input. If not, its position must stay before it. `payload` may be NULL.
     */
    bool (*reject)(struct runnel_host *host, const char *position, const void *payload, size_t size,
                   const char *why);

    /* In `rewrite`: adds to the new text. */
    bool (*write)(struct runnel_host *host, const char *text, size_t size);

    /*
     * From `open` on, for an extension that `has_state`: text by key, which is this instance's
     * alone. What has been put when `mark` returns is stored in that checkpoint's transaction.
     * NULL stands for no value. One that was got is valid until its key is next put.
     */
    bool (*get_state)(struct runnel_host *host, const char *key, const char **value);
    bool (*put_state)(struct runnel_host *host, const char *key, const char *value);

    /*
     * Finds or makes a series. A preprocessor cannot. `labels` is NULL, or names and values in turn
     * with a NULL at the end; the node's own are added.
     */
    struct runnel_metric *(*metric)(struct runnel_host *host, enum runnel_metric_type type,
                                    const char *name, const char *help, const char *const *labels);

    /* In `read`: has an idle source read again after this long, at the latest. */
    void (*wake_after)(struct runnel_host *host, int64_t milliseconds);

    /* The rest are safe on any thread. */

    /* Has an idle source read again. */
    void (*wake)(struct runnel_host *host);

    void (*add)(struct runnel_metric *counter, int64_t amount);
    void (*set)(struct runnel_metric *gauge, int64_t value);
    void (*observe)(struct runnel_metric *histogram, int64_t microseconds);

    void (*log)(struct runnel_host *host, enum runnel_log_level level, const char *format, ...)
        RUNNEL_PRINTF(3, 4);

    /*
     * Once the pipeline is cancelled, a callback must stop waiting and fail. The descriptor is
     * readable from then on. It is only for poll() and its kin, and is -1 in a preprocessor.
     */
    bool (*is_cancelled)(struct runnel_host *host);
    int (*cancel_fd)(struct runnel_host *host);
};

/* --- What a plugin offers --- */

enum runnel_option_type {
    RUNNEL_TEXT,     /* const char * */
    RUNNEL_BOOL,     /* bool */
    RUNNEL_INT,      /* int64_t */
    RUNNEL_DURATION, /* int64_t milliseconds, written as 250ms, 2s or 1h */
    RUNNEL_JSON,     /* const char *: any YAML value, as JSON */
};

/* An option that is not given and has no default stays zero. */
struct runnel_option {
    const char *name;
    enum runnel_option_type type;
    size_t offset; /* in `self` */
    const char *help;

    const char *fallback; /* the default, as a user would write it */
    bool is_required, is_secret;
    int64_t min, max; /* of a number or duration, unless both are 0 */
};

/* Starts a row for the member of `owner` that is named like its option. */
#define RUNNEL_OPTION(owner, member, type_, help_)                                                 \
    .name = #member, .type = (type_), .offset = offsetof(owner, member), .help = (help_)

/*
 * Each kind needs one callback. All may have `configure`, `open` and `close`, and all that run as
 * nodes may have `plan`, `check`, `mark` and `finalize`.
 */
enum runnel_kind {
    RUNNEL_SOURCE = 1,   /* `read`, and `plan` too */
    RUNNEL_TRANSFORM,    /* `process` */
    RUNNEL_SINK,         /* `process` */
    RUNNEL_SIDE_OUTPUT,  /* `process`: a sink that the settings attach to every source */
    RUNNEL_FUNCTION,     /* `call`: a scalar function in SQL; not a node */
    RUNNEL_PREPROCESSOR, /* `rewrite`: edits a pipeline's text; not a node */
};

enum runnel_next {
    RUNNEL_MORE, /* read again */
    RUNNEL_IDLE, /* there is nothing until wake() or wake_after() */
    RUNNEL_END,
};

struct runnel_extension {
    const char *name; /* a node's `type`, an id in the settings, or a function's name */
    enum runnel_kind kind;
    size_t size;                         /* of `host->self`, which is aligned as malloc() would */
    const struct runnel_option *options; /* ends with a row that has no name; not in a function */

    /* A node that keeps state. Its pipeline then runs on one worker at a time. */
    bool has_state;

    /* A function's types, named as in a pipeline's `schema`. `arguments` ends with NULL. */
    const char *const *arguments;
    const char *returns;
    bool is_volatile; /* the same arguments may give another result */

    /* The callbacks, in the order they are called: */

    /* Checks the options, without I/O. */
    bool (*configure)(struct runnel_host *host);

    /*
     * Takes note of the input's columns, which a source lacks, and describes the output's, which a
     * sink and a side output lack. It may read from outside but must change nothing. The host
     * releases both schemas, `input` after `close`.
     *
     * A transform that leaves `output` alone emits its input's columns. Without `_gs_op` among its
     * columns, a source emits inserts, and a transform must answer each batch at once, row for row.
     */
    bool (*plan)(struct runnel_host *host, const struct ArrowSchema *input,
                 struct ArrowSchema *output);

    /* Whether a transform passes this column on unchanged. Only such a key can pick a lane. */
    bool (*keeps)(struct runnel_host *host, const char *column);

    /* Connects and restores. A function is opened for planning too, so it must change nothing. */
    bool (*open)(struct runnel_host *host);

    /* Where `open` changes anything outside, `runnel check` calls this in its place. */
    bool (*check)(struct runnel_host *host);

    /*
     * Emits what rows are at hand, and never waits for any. `*next` starts as RUNNEL_MORE. On
     * failure, the source's position covers exactly the rows that it has emitted.
     */
    bool (*read)(struct runnel_host *host, enum runnel_next *next);

    /*
     * Takes a batch. To keep it, or some of its columns, move them as the interface describes, and
     * release them by `close`. The host releases what is left.
     */
    bool (*process)(struct runnel_host *host, struct ArrowArray *batch);

    /*
     * Fills `result` with a value for each row of `arguments`, which has a column for each
     * argument, NULLs included. `result` may share its buffers. The host releases both, even after
     * a failure.
     */
    bool (*call)(struct runnel_host *host, const struct ArrowArray *arguments,
                 struct ArrowArray *result);

    /* Writes the text that takes the place of the pipeline's, which has a NUL after its end. */
    bool (*rewrite)(struct runnel_host *host, const char *text, size_t size);

    /*
     * A checkpoint's marker has come. A source puts its position. A transform emits what it has
     * held back. A sink or side output makes durable all that it was given.
     */
    bool (*mark)(struct runnel_host *host);

    /* Every sink has passed that marker, and the checkpoint is stored. A crash can skip this. */
    bool (*finalize)(struct runnel_host *host);

    /* Ends the instance's threads and frees what it holds, however far the others got. */
    void (*close)(struct runnel_host *host);
};

struct runnel_plugin {
    uint32_t abi_version; /* first in every version */

    /* The sizes of the structs in the plugin's copy of this header. */
    uint32_t plugin_size, extension_size, option_size, host_size;

    const struct runnel_extension *const *extensions; /* ends with NULL */
};

/* The one symbol that Runnel looks for. What it returns must last as long as the process. */
__attribute__((visibility("default"))) const struct runnel_plugin *runnel_plugin_entry(void);

/* Defines it, given the addresses of the extensions. */
#define RUNNEL_PLUGIN(...)                                                                         \
    const struct runnel_plugin *runnel_plugin_entry(void)                                          \
    {                                                                                              \
        static const struct runnel_extension *const extensions_[] = {__VA_ARGS__, NULL};           \
        static const struct runnel_plugin plugin_ = {                                              \
            RUNNEL_ABI_VERSION,                                                                    \
            sizeof(struct runnel_plugin),                                                          \
            sizeof(struct runnel_extension),                                                       \
            sizeof(struct runnel_option),                                                          \
            sizeof(struct runnel_host),                                                            \
            extensions_,                                                                           \
        };                                                                                         \
        return &plugin_;                                                                           \
    }

#ifdef __cplusplus
}
#endif

#endif
