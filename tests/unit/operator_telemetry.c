/* What the operator decides about its workers' metrics and listeners. */
#include "operator/resources/resources.h"
#include "operator/validate.h"
#include "tests/unit/operator_fixture.h"

#define PLATFORM "{ingestion_endpoint: 'http://platform', headers: 'Authorization: hunter2'}"

static bool configure(const char *block, struct error *err)
{
    const char *yaml = test_printf(
        "{state_backend: {postgres: {}}, worker: {image: a, open_telemetry_metrics: %s}}", block);
    struct doc *settings = doc_parse_yaml(test_arena(), "f", str_from(yaml), err);
    struct operator_config config;

    fixture_start();
    if (!operator_config_read(settings, &config, err))
        return false;
    fixture.config.worker.open_telemetry_metrics = config.worker.open_telemetry_metrics;
    return true;
}

static bool validate(const char *overrides, struct error *err)
{
    fixture_edit(test_printf("spec: {configOverride: %s}", overrides));
    return pipeline_validate(test_arena(), &fixture.pipeline, &fixture.config.worker, err);
}

TEST(a_worker_has_one_port_and_finds_the_collector_in_its_secret)
{
    assert_ok(configure(PLATFORM, &err));
    fixture_converge();
    assert_contains(
        to_json(*child(CHILD_DEPLOYMENT)),
        "\"ports\":[{\"name\":\"metrics\",\"containerPort\":9464,\"protocol\":\"TCP\"}]");
    assert_contains(child_data(CHILD_SECRET, FILE_SECRETS),
                    "open_telemetry_metrics:", "http://platform", "hunter2");
    assert_lacks(to_json(*child(CHILD_CONFIGMAP)), "platform", "hunter2");
}

static const char *const listener_keys[] = {"admin_api_address", "admin_api_port",
                                            "admin_api_token", "metrics_address", "metrics_port"};

TEST_EACH(a_tenant_cannot_move_a_listener, listener_keys)
{
    fixture_start();
    assert_fails(validate(test_printf("{%s: 1}", *row), &err), "cannot set", *row);
}

TEST(a_tenant_has_a_collector_only_where_the_platform_has_none)
{
    const char *own = "{open_telemetry_metrics: {ingestion_endpoint: 'http://mine'}}";

    fixture_start();
    assert_ok(validate(own, &err));
    assert_fails(validate("{open_telemetry_metrics: {headers: {a: b}}}", &err), "is a credential");
    assert_ok(configure(PLATFORM, &err));
    assert_fails(validate(own, &err), "cannot set \"open_telemetry_metrics\"");
}

TEST(a_mistake_stops_the_operator_and_not_every_worker)
{
    assert_fails(configure("{metric_deny_list: '('}", &err), "worker: ", "metric_deny_list");
    assert_fails(configure("{endpoint: a}", &err), "open_telemetry_metrics: unknown key");
}
