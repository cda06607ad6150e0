#include "worker/engine/settings.h"

#include <arpa/inet.h>

#include "common/clock.h"
#include "worker/engine/configure.h"

static const struct option_def inspect_options[] = {
    {OPTION(struct inspect_settings, records_per_topology_node, OPTION_INT),
     "the most rows that are sampled from a node in each period", .fallback = "15", .min = 1,
     .max = 10000},
    {OPTION(struct inspect_settings, refresh_in_secs, OPTION_INT), "the length of that period",
     .fallback = "30", .min = 1, .max = SECONDS_PER_DAY},
    {0},
};

static const struct option_def options[] = {
    {OPTION(struct settings, application_id, OPTION_TEXT), "the namespace of the pipeline's state",
     .fallback = "local_app_v1"},
    {OPTION(struct settings, worker_id, OPTION_TEXT), "the name under which the lease is held"},
    {OPTION(struct settings, pipeline_definition_location, OPTION_TEXT),
     "the pipeline file, unless the command names one", .fallback = "./pipeline.yaml"},
    {OPTION(struct settings, termination_log, OPTION_TEXT), "a file that also gets a fatal error"},
    {OPTION(struct settings, log_format, OPTION_CHOICE), "how logs are written", .fallback = "text",
     CHOICES("text", "json")},
    {OPTION(struct settings, record_batch_size, OPTION_INT), "the most rows in a source's batch",
     .fallback = "8192", .min = 1, .max = BATCH_MAX_ROWS},
    {OPTION(struct settings, record_batch_interval_ms, OPTION_INT),
     "the longest that a row waits for its batch to fill", .fallback = "50",
     .max = SECONDS_PER_DAY * 1000},
    {OPTION(struct settings, internal_buffer_size, OPTION_INT), "the most batches in a queue",
     .fallback = "10", .min = 1, .max = 100000},
    {OPTION(struct settings, checkpoint_interval_sec, OPTION_INT), "the time between epochs",
     .fallback = "5", .min = 1, .max = SECONDS_PER_DAY},
    {OPTION(struct settings, shutdown_budget_secs, OPTION_INT),
     "the time allowed for draining after a signal", .fallback = "25", .min = 1,
     .max = SECONDS_PER_DAY},
    {OPTION(struct settings, num_records_before_stop, OPTION_INT),
     "stop once a sink has taken this many rows", .min = 1, .max = INT64_MAX},
    {OPTION(struct settings, drain_policy, OPTION_CHOICE),
     "whether a signal waits for a last checkpoint", .fallback = "auto",
     CHOICES("auto", "drain", "fast")},
    {OPTION(struct settings, enforce_primary_keys, OPTION_BOOL), "refuse a node that has no key",
     .fallback = "false"},
    {OPTION(struct settings, job_mode, OPTION_BOOL), "run once, and remember having finished",
     .fallback = "false"},
    {OPTION(struct settings, live_data_inspect_enabled, OPTION_BOOL),
     "sample each node's rows, for inspect", .fallback = "true"},
    {OPTION(struct settings, live_data_inspect, OPTION_BLOCK), "how many are sampled",
     .block = inspect_options},
    {OPTION(struct settings, admin_api_address, OPTION_TEXT),
     "the IP address of the admin server, or * for all", .fallback = "127.0.0.1"},
    {OPTION(struct settings, admin_api_port, OPTION_INT),
     "its port; if that is busy or 0, it takes a free one", .fallback = "3000", .max = UINT16_MAX},
    {OPTION(struct settings, admin_api_token, OPTION_TEXT),
     "what its clients must show; without one, rows are served only on loopback", .secret = true},
    {OPTION(struct settings, metrics_address, OPTION_TEXT),
     "the IP address of a listener for /metrics alone, or * for all", .fallback = "*"},
    {OPTION(struct settings, metrics_port, OPTION_INT), "its port; 0 for no such listener",
     .fallback = "0", .max = UINT16_MAX},
    {OPTION(struct settings, state_backend, OPTION_BLOCK), "where state is kept",
     .block = state_config_options},
    {OPTION(struct settings, open_telemetry_metrics, OPTION_BLOCK),
     "where metrics are pushed, and how they are labelled", .block = metrics_config_options},
    {OPTION(struct settings, secrets, OPTION_DOC), "connections for secret_name, by name",
     .secret = true},
    {OPTION(struct settings, plugin, OPTION_DOC), "native plugins"},
    {OPTION(struct settings, wasm_script, OPTION_DOC), "Streamling's; only to be left empty"},
    {0},
};

/* A table that accepts each connector's blocks, and stores them all in one unread slot. */
static const struct option_def *connector_blocks(struct arena *arena,
                                                 const struct node_type *const *types)
{
    struct option_def *table = NULL;
    size_t count = 0;

    for (; *types; types++) {
        const char *names[] = {(*types)->settings_block, (*types)->connections_block};

        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (names[i])
                *ARENA_PUSH(arena, table, count) =
                    (struct option_def){.name = names[i], OPTION_DOC};
    }
    *ARENA_PUSH(arena, table, count) = (struct option_def){0};
    return table;
}

static bool refuse_unsupported(const struct doc *tree, struct error *err)
{
    const struct doc *budget = doc_get(tree, "plugin_drain_budget_secs");
    const struct doc *scripts = doc_get(tree, "wasm_script");

    for (size_t i = 0; doc_is(scripts, DOC_MAP) && i < scripts->count; i++)
        if (doc_is_set(scripts->entries[i].value))
            return fail_at(err, scripts->entries[i].place, "\"wasm_script.%s\" is not supported",
                           scripts->entries[i].key) ||
                   with_hint(err, "remove it, as scripts run in the built-in QuickJS");
    return !budget ||
           fail_at(err, budget->place, "\"plugin_drain_budget_secs\" is not supported") ||
           with_hint(err, "plugins drain with the other nodes, within shutdown_budget_secs");
}

static bool check_address(const struct doc *tree, const char *key, const char *address,
                          struct error *err)
{
    struct in6_addr parsed;

    return text_equal(address, "*") || inet_pton(AF_INET, address, &parsed) == 1 ||
           inet_pton(AF_INET6, address, &parsed) == 1 ||
           fail_at(err, doc_get(tree, key)->place, "\"%s\" must be an IP address or *", key);
}

bool settings_parse(struct arena *arena, const struct doc *tree,
                    const struct node_type *const *types, struct settings *settings,
                    struct error *err)
{
    const struct doc *unread;
    const struct option_group groups[] = {{options, settings},
                                          {connector_blocks(arena, types), &unread}};

    /* An error in the other settings is to be written there too. */
    *settings =
        (struct settings){.tree = tree, .termination_log = doc_get_text(tree, "termination_log")};
    options_reset(options, settings);
    if (!refuse_unsupported(tree, err) || !options_apply_all(groups, COUNT_OF(groups), tree, err) ||
        !check_address(tree, "admin_api_address", settings->admin_api_address, err) ||
        !check_address(tree, "metrics_address", settings->metrics_address, err) ||
        !metrics_config_prepare(arena, &settings->open_telemetry_metrics,
                                doc_get(tree, METRICS_CONFIG_KEY), err))
        return with_context(err, "settings");

    /* A mistake in a block is refused even if this pipeline has no use for the block. */
    for (; *types; types++) {
        struct node trial = {.type = *types, .self = arena_alloc(arena, (*types)->size)};

        if (!configure_from_settings(&trial, tree, err))
            return with_context(err, "settings");
    }
    return true;
}
