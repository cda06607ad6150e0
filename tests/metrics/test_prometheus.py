"""Runs the chart's PodMonitor, alerts and dashboard against a real Prometheus and both programs."""

import json
import os
import re
import uuid
from typing import Any
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import yaml
from harness import PATIENCE, PROGRAMS, ROOT, TOOLS, Case, Request, free_port

PIPELINE = """
sources:
  orders:
    type: kafka
    topic: %s
    data_format: json
    schema: {n: string, at: int64}
    telemetry: {labels: {pipeline: forged}, event_time: {column: at, unit: seconds}}
transforms:
  parsed:
    type: sql
    primary_key: n
    sql: SELECT CAST(n AS INT) AS n FROM orders
    on_error: dead_letter
sinks:
  hook: {type: webhook, from: parsed, url: "%s"}
  letters: {type: blackhole, from: parsed.dead_letters}
"""
VALUES = {
    "crd": {"install": False},
    "metrics": {
        "podMonitor": {"enabled": True},
        "prometheusRule": {"enabled": True},
        "dashboard": {"enabled": True},
        "otlp": {"endpoint": "http://collector", "globalTags": {"a": "1"}, "denyList": ["x", "y"]},
    },
}
DASHBOARD_VARIABLES = {"$namespace": "shop", "$pipeline": "orders", "$__rate_interval": "1m"}


def fetch(port: int, path: str) -> str:
    """Empty if nothing answers well."""
    try:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=PATIENCE) as reply:
            return reply.read().decode()
    except (URLError, ConnectionError):
        return ""


def declared_names(exposition: str) -> set[str]:
    return {
        name + suffix
        for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", exposition, re.MULTILINE)
        for suffix in (["_bucket", "_sum", "_count"] if kind == "histogram" else [""])
    }


class Prometheus(Case):
    def render(self, *arguments: str) -> dict[tuple[str, str], Any]:
        """The chart's objects, by kind and name."""
        helm = ROOT / ".deps/helm/bin/helm"
        command = [helm, "template", "runnel", "helm/runnel", "--values", "-", *arguments]
        objects = yaml.safe_load_all(self.call(*command, stdin=json.dumps(VALUES)))
        return {(found["kind"], found["metadata"]["name"]): found for found in objects if found}

    def start_pipeline(self, port: int) -> None:
        """Five rows come in, one is bad, and the webhook fails once."""
        topic, statuses = f"metrics-{uuid.uuid4()}", [503]
        rows = "".join(json.dumps({"n": n, "at": 60}) + "\n" for n in "12x45")

        def answer(_: Request) -> tuple[int, bytes]:
            return statuses.pop() if statuses else 200, b""

        self.call(ROOT / "tests/support/produce", topic, stdin=rows)
        self.start_worker(
            PIPELINE % (topic, self.serve(answer)),
            application_id=topic,
            checkpoint_interval_sec=1,
            kafka_source__brokers=os.environ["RUNNEL__KAFKA_SOURCE__BROKERS"],
            metrics_address="127.0.0.1",
            metrics_port=port,
            open_telemetry_metrics__global_tags="region:eu",
        )

    def start_operator(self, port: int, settings: str) -> None:
        """It has the chart's settings and an API server that is not up yet, so it does not lead."""
        kubeconfig = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": self.serve(lambda _: (503, b""))}}],
            "users": [{"name": "c", "user": {}}],
        }
        self.start(
            PROGRAMS / "runnel-operator",
            *("--config", self.write("operator.yaml", settings)),
            *("--kubeconfig", self.write("kubeconfig", json.dumps(kubeconfig))),
            http_port=port,
            state_backend__postgres__host="127.0.0.1",
        )

    def start_prometheus(self, worker: int, operator: int, monitor: Any) -> None:
        """The worker's target has the labels that discovery in a cluster would give it."""
        spelling = {"sourceLabels": "source_labels", "targetLabel": "target_label"}
        (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
        pod = {
            "namespace": "shop",
            "__meta_kubernetes_pod_label_runnel_dev_project": "acme",
            "__meta_kubernetes_pod_label_runnel_dev_pipeline": "orders",
        }
        jobs = [
            {"job_name": "operator", "static_configs": [{"targets": [f"127.0.0.1:{operator}"]}]},
            {
                "job_name": "pods",
                "metrics_path": endpoint["path"],
                "static_configs": [{"targets": [f"127.0.0.1:{worker}"], "labels": pod}],
                "relabel_configs": [
                    {spelling.get(key, key): value for key, value in step.items()}
                    for step in endpoint["relabelings"]
                ],
            },
        ]
        config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": jobs}
        self.port = free_port()
        self.start(
            TOOLS / "prometheus",
            f"--config.file={self.write('prometheus.json', json.dumps(config))}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{self.port}",
        )
        self.wait_until(lambda: fetch(self.port, "/-/ready"))

    def query(self, expression: str) -> list[float]:
        reply = fetch(self.port, "/api/v1/query?" + urlencode({"query": expression}))
        self.assertTrue(reply, f"Prometheus refuses {expression}")
        return [float(series["value"][1]) for series in json.loads(reply)["data"]["result"]]

    def check_values(self) -> None:
        for expression, value in {
            'up{job="runnel-worker", project="acme", pipeline="orders"}': 1,
            'streamling_output_rows_total{exported_pipeline="forged", region="eu"}': 5,
            'streamling_output_rows_total{id="hook", operator_type="webhook"}': 4,
            'streamling_dead_letters_total{id="parsed"}': 1,
            'streamling_retries_total{id="hook"}': 1,
            'streamling_http_requests_total{status_class="5xx"}': 1,
            'streamling_kafka_consumer_row_kind_count_total{kind="insert"}': 5,
            "sum(streamling_kafka_consumer_messages_lag)": 0,
            "streamling_event_time_watermark": 60_000,
            "runnel_operator_leader": 0,
        }.items():
            self.assertEqual(self.query(expression), [value], expression)

    def check_queries(self, chart: dict[tuple[str, str], Any], names: set[str]) -> None:
        dashboard = json.loads(chart["ConfigMap", "runnel-dashboard"]["data"]["runnel.json"])
        groups = chart["PrometheusRule", "runnel"]["spec"]["groups"]
        used = re.findall(r"\b(?:streamling|runnel_operator)_\w+", json.dumps([dashboard, groups]))
        self.assertEqual(set(used) - names, set())

        for rule in (rule for group in groups for rule in group["rules"]):
            is_due = rule["alert"] in ("RunnelDeadLetters", "RunnelOperatorHasNoLeader")
            if rule["alert"] != "RunnelNodeRetrying":  # the retry may precede the first scrape
                self.assertEqual(bool(self.query(rule["expr"])), is_due, rule["alert"])
        for target in (t for panel in dashboard["panels"] for t in panel.get("targets", [])):
            expression = re.sub(r"\$\w+", lambda name: DASHBOARD_VARIABLES[name[0]], target["expr"])
            has_data = bool(self.query(expression))
            self.assertEqual(has_data, "runnel_operator_pipelines" not in expression, expression)

    def test_a_scrape_feeds_every_alert_and_panel(self) -> None:
        chart, worker, operator = self.render(), free_port(), free_port()
        self.start_prometheus(worker, operator, chart["PodMonitor", "runnel-workers"])
        self.start_pipeline(worker)
        self.start_operator(operator, chart["ConfigMap", "runnel-operator"]["data"]["config.yaml"])
        for condition in (
            "count_over_time(runnel_operator_leader[1m]) > 1",
            'count_over_time(streamling_http_requests_total{status_class="2xx"}[1m]) > 1',
            "sum(streamling_kafka_consumer_messages_lag) == 0",
            "increase(streamling_checkpoint_epochs_succeeded_total[1m]) > 0",
        ):
            self.wait_until(lambda condition=condition: self.query(condition))

        expositions = [fetch(port, "/metrics") for port in (worker, operator)]
        for exposition in expositions:
            self.call(TOOLS / "promtool", "check", "metrics", stdin=exposition)
        self.check_values()
        self.check_queries(chart, declared_names("".join(expositions)))

    def test_every_alert_fires_when_it_should(self) -> None:
        rules = self.render()["PrometheusRule", "runnel"]["spec"]
        cases = (ROOT / "tests/metrics/alerts.yaml").read_text()
        path = self.write("rules.yaml", json.dumps(rules))
        self.call(TOOLS / "promtool", "check", "rules", "--lint-fatal", path)
        self.call(TOOLS / "promtool", "test", "rules", self.write("cases.yaml", cases))
        for rule in (rule for group in rules["groups"] for rule in group["rules"]):
            self.assertIn(f'alertname="{rule["alert"]}"', cases)

    def test_an_alert_can_be_left_out(self) -> None:
        chart = self.render("--set", "metrics.prometheusRule.disabled={RunnelDeadLetters}")
        rules = json.dumps(chart["PrometheusRule", "runnel"])
        self.assertIn("RunnelLagGrowing", rules)
        self.assertNotIn("RunnelDeadLetters", rules)
