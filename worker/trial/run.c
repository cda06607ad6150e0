#include "worker/trial/run.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/settings.h"
#include "common/thread.h"
#include "worker/connectors.h"
#include "worker/engine/engine.h"
#include "worker/http/endpoint.h"
#include "worker/tables/table.h"
#include "worker/udf/instance.h"

#define MAX_WARNING_BYTES (4 * KIB)

bool run_refuse(struct run *run, struct error *err)
{
    err->class = ERROR_FATAL;
    if (!atomic_exchange(&run->has_mistake, true))
        run->mistake = *err;
    return false;
}

/* --- Before --- */

static bool read_settings(struct run *run, const struct trial_setup *setup, struct error *err)
{
    struct arena *arena = &run->arena;
    struct doc *tree = doc_merge(arena, doc_merge(arena, setup->config, run->spec.settings),
                                 settings_from_environment(arena, environ));
    struct settings *settings = &run->settings;

    if (!settings_parse(arena, endpoint_gather_secrets(arena, tree), connectors, settings, err))
        return false;
    options_reset(state_config_options, &settings->state_backend);
    settings->state_backend.backend_type = STATE_MEMORY;
    settings->checkpoint_interval_sec = SECONDS_PER_DAY;
    settings->num_records_before_stop = 0;
    settings->job_mode = settings->enforce_primary_keys = false;
    return true;
}

static void prepare_node(struct run *run, struct node *node)
{
    if (node->spec->origin)
        return; /* it only passes dead letters on */
    if (!spec_is_table(node->spec)) {
        node->options.batch_size = BATCH_MAX_ROWS;
        node->options.batch_flush_interval = (int64_t)SECONDS_PER_DAY * 1000;
        return;
    }

    const struct given *given = given_find(run, node->spec);
    struct table *table = node->self;
    table->given_keys = batch_column(given->keys, 0);
    table->given_rows = given->has_columns ? given->rows : NULL;
}

static bool load(struct run *run, const struct trial_setup *setup, struct error *err)
{
    const struct node_type *const *types = setup->plugins->types;

    if (!plugins_read_pipeline(setup->plugins, &run->arena, run->suite->pipeline, &run->spec,
                               err) ||
        !read_settings(run, setup, err) || !edit_pipeline(run, types, err) ||
        !pipeline_init(&run->pipeline, &run->spec, &run->settings,
                       stand_in_types(&run->arena, types), err) ||
        !udf_check_declarations(&run->pipeline, err))
        return false;
    run->pipeline.http_stand_in = (struct http_stand_in){replies_answer, run};
    for (size_t i = 0; i < run->pipeline.node_count; i++)
        prepare_node(run, run->pipeline.nodes[i]);
    return true;
}

/* --- During --- */

struct watch {
    struct run *run;
    struct event done;
    struct buf *warnings;
};

/* The engine retries a transient error without limit, and a plugin can report one. */
static void *watch_the_time(void *context)
{
    struct watch *watch = context;
    const struct trial_case *item = watch->run->item;
    struct error err;

    if (event_wait(&watch->done, clock_now() + item->timeout))
        return NULL;
    error_set(&err, ERROR_FATAL, "the case took more than %" PRId64 " ms", item->timeout);
    error_hint(&err, "if it needs longer, set its \"timeout\"");
    error_locate(&err, item->place);
    run_refuse(watch->run, &err);
    control_abort(&watch->run->pipeline.control, &err);
    return NULL;
}

/* They say why a row was skipped. Earlier ones are about the stand-ins as much as the pipeline. */
static void keep_warning(void *context, const char *message)
{
    struct watch *watch = context;

    if (atomic_load(&watch->run->has_begun))
        buf_printf(watch->warnings, "warning: %s\n", message);
}

static bool execute(struct run *run, struct buf *warnings, struct error *err)
{
    struct watch watch = {run, .warnings = warnings};

    event_init(&watch.done);
    log_observe_warnings(keep_warning, &watch);
    pthread_t thread = thread_start("timeout", watch_the_time, &watch);
    enum run_result result = engine_run(&run->pipeline, &watch.done, err);
    if (result == RUN_STUCK) {
        log_error("%s", error_format(err).text);
        _exit(EXIT_FAILED);
    }
    event_set(&watch.done);
    pthread_join(thread, NULL);
    log_observe_warnings(NULL, NULL);
    event_destroy(&watch.done);
    return result == RUN_DONE;
}

/* --- After --- */

static bool report_error(struct buf *report, const char *what, const struct error *err)
{
    buf_printf(report, "%s%s\n", what, error_format(err).text);
    return false;
}

static bool judge_rows(struct run *run, struct buf *report)
{
    bool ok = true;

    for (size_t i = 0; i < run->expectation_count; i++) {
        struct error err;
        struct batch *seen = batch_builder_finish(&run->expectations[i].seen, &err);

        ok &=
            seen ? diff_rows(&run->expectations[i], seen, report) : report_error(report, "", &err);
        batch_release(seen);
    }
    return ok;
}

/* `err` is NULL if the pipeline has finished. */
static bool judge(struct run *run, const struct error *err, struct buf *report)
{
    const struct doc *wanted = run->item->error;

    if (atomic_load(&run->has_mistake))
        return report_error(report, "", &run->mistake);
    if (err && !atomic_load(&run->has_begun))
        return report_error(report, "", err);
    if (!wanted)
        return err ? report_error(report, "the pipeline failed: ", err) : judge_rows(run, report);

    /* Not in the place, where a file's name could pass for it. */
    struct error cause = err ? *err : (struct error){0};
    cause.place[0] = '\0';
    if (err && strstr(error_format(&cause).text, wanted->text))
        return true;
    buf_printf(report, "expected an error with \"%s\"  (%s:%u:%u)\n", wanted->text,
               wanted->place.file, wanted->place.line, wanted->place.column);
    if (err)
        return report_error(report, "but got: ", err);
    buf_add_text(report, "but the pipeline finished\n");
    return false;
}

static void destroy(struct run *run)
{
    for (size_t i = 0; i < run->expectation_count; i++) {
        batch_builder_destroy(&run->expectations[i].seen);
        batch_release(run->expectations[i].wanted);
    }
    if (run->pipeline.spec)
        pipeline_destroy(&run->pipeline);
    for (size_t i = 0; i < run->given_count; i++) {
        batch_release(run->given[i].rows);
        batch_release(run->given[i].keys);
    }
    arena_free(&run->arena);
}

bool run_case(const struct trial_setup *setup, const struct suite *suite,
              const struct trial_case *item, struct buf *report)
{
    struct run run = {.suite = suite, .item = item};
    struct buf warnings = BUF(MAX_WARNING_BYTES);
    struct error err;
    bool has_finished = load(&run, setup, &err) && execute(&run, &warnings, &err);
    bool ok = judge(&run, has_finished ? NULL : &err, report);

    if (!ok)
        buf_add_text(report, buf_text(&warnings));
    buf_free(&warnings);
    destroy(&run);
    return ok;
}
