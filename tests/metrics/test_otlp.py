"""Decodes what a worker pushes with OpenTelemetry's own protobuf definitions."""

import json
import socket
import subprocess
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from google.protobuf import json_format
from harness import PATIENCE, Case, Request
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    AGGREGATION_TEMPORALITY_DELTA,
)

PIPELINE = """
sources:
  rows:
    type: file
    path: in
    format: csv
    mode: {type: %s}
    schema: {at: int64}
    telemetry: {labels: {team: 'é"\\'}, event_time: {column: at, unit: seconds}}
sinks:
  out: {type: blackhole, from: rows}
"""
CONTENT_TYPES = {"http/json": "application/json", "http/protobuf": "application/x-protobuf"}


def attributes(pairs: Iterable[Any]) -> dict[str, str]:
    return {pair.key: pair.value.string_value for pair in pairs}


class Push:
    def __init__(self, request: Request, message: Any, is_accepted: bool) -> None:
        self.request, self.is_accepted = request, is_accepted
        (resource,) = message.resource_metrics
        (scope,) = resource.scope_metrics
        self.resource = attributes(resource.resource.attributes)
        self.metrics = {metric.name: metric for metric in scope.metrics}

    def data(self, name: str) -> Any:
        metric = self.metrics[f"streamling_{name}"]
        return getattr(metric, metric.WhichOneof("data"))

    def point(self, name: str, node: str = "rows") -> Any:
        (found,) = (
            p for p in self.data(name).data_points if attributes(p.attributes)["id"] == node
        )
        return found

    def written(self) -> int:
        return self.point("output_rows", "out").as_int


class Otlp(Case):
    def start_pushing(self, url: str, mode: str, block: dict, **settings: Any) -> subprocess.Popen:
        self.write("in/1.csv", "at\n60\n180\n120\n")
        block = {"ingestion_endpoint": url, **block}
        self.write("config.json", json.dumps({"open_telemetry_metrics": block}))
        return self.start_worker(PIPELINE % mode, application_id="app", **settings)

    def decode(self, request: Request) -> Any:
        """Encoding it again shows unknown fields, and any departure from OTLP's rules for JSON."""
        message = ExportMetricsServiceRequest()
        if request.headers["Content-Type"] == CONTENT_TYPES["http/json"]:
            json_format.Parse(request.body, message)
            again = json_format.MessageToDict(message, use_integers_for_enums=True)
            self.assertEqual(json.loads(request.body), again)
        else:
            message.ParseFromString(request.body)
            size = message.ByteSize()
            message.DiscardUnknownFields()
            self.assertEqual(message.ByteSize(), size)
        return message

    def collect(self, protocol: str) -> list[Push]:
        """The collector fails the first push that counts rows, and the first at the exit."""
        pushes: list[Push] = []
        outages = {3, 5}
        partial = ExportMetricsServiceResponse(partial_success={"rejected_data_points": 1})
        is_json = protocol == "http/json"
        reply = (
            json_format.MessageToJson(partial).encode() if is_json else partial.SerializeToString()
        )

        def answer(request: Request) -> tuple[int, bytes]:
            push = Push(request, self.decode(request), True)
            push.is_accepted = push.written() not in outages
            outages.discard(push.written())
            pushes.append(push)
            return (200, reply) if push.is_accepted else (503, b"hunter2")

        block = {
            "endpoint_protocol": protocol,
            "batch_interval_secs": 1,
            "headers": "Authorization: Bearer hunter2\r\nX-Org: 7\n",
            "global_tags": "team:all,region:eu",
            "metric_deny_list": "nothing,checkpoint_(ack|marker)",
        }
        mode = "continuous, poll_interval: 50ms"
        worker = self.start_pushing(
            self.serve(answer), mode, block, worker_id="w1", num_records_before_stop=5
        )
        self.wait_until(lambda: any(push.is_accepted and push.written() for push in pushes))
        self.write("in/2.csv", "at\n30\n90\n")
        self.assertEqual(worker.wait(PATIENCE), 0, self.log())
        self.assertEqual(outages, set())
        return pushes

    def check_description(self, push: Push, protocol: str) -> None:
        headers = push.request.headers
        self.assertEqual(push.request.path, "/v1/metrics")
        self.assertEqual(headers["Content-Type"], CONTENT_TYPES[protocol])
        self.assertEqual((headers["Authorization"], headers["X-Org"]), ("Bearer hunter2", "7"))
        self.assertEqual(push.resource["service.instance.id"], "app")
        self.assertEqual(
            attributes(push.point("output_rows").attributes),
            {
                "id": "rows",
                "topology_node_type": "source",
                "operator_type": "file",
                "path": "in",
                "team": 'é"\\',
                "service_instance_id": "app",
                "region": "eu",
                "worker_id": "w1",
            },
        )
        self.assertIn("streamling_checkpoint_epochs_succeeded", push.metrics)
        self.assertNotIn("streamling_checkpoint_acks_received", push.metrics)

    def check_values(self, push: Push) -> None:
        rows = push.data("output_rows")
        self.assertTrue(push.is_accepted and rows.is_monotonic)
        self.assertEqual(rows.aggregation_temporality, AGGREGATION_TEMPORALITY_CUMULATIVE)
        self.assertEqual(push.written(), 5)
        self.assertEqual(push.point("event_time_watermark").as_int, 180_000)
        self.assertEqual(push.point("elapsed_blocked").WhichOneof("value"), "as_double")
        self.assertAlmostEqual(
            push.point("output_rows").time_unix_nano / 1e9, time.time(), delta=60
        )

        sizes, lag = push.point("batch_rows"), push.point("event_time_lag")
        self.assertEqual((sizes.count, sizes.sum, sum(sizes.bucket_counts)), (2, 5, 2))
        self.assertEqual(push.metrics["streamling_event_time_lag"].unit, "ms")
        self.assertEqual(lag.explicit_bounds[:3], [0.1, 1, 5])
        self.assertEqual(lag.bucket_counts, [0] * len(lag.explicit_bounds) + [2])
        self.assertAlmostEqual(lag.sum / 2 / 1000, time.time(), delta=300)

    def check_deltas(self, pushes: list[Push]) -> None:
        kind = pushes[-1].data("output_rows_delta").aggregation_temporality
        points = [push.point("output_rows_delta") for push in pushes if push.is_accepted]
        self.assertEqual(kind, AGGREGATION_TEMPORALITY_DELTA)
        self.assertEqual([point.as_int for point in points if point.as_int], [3, 2])
        for earlier, later in pairwise(points):
            self.assertEqual(later.start_time_unix_nano, earlier.time_unix_nano)

    def check(self, protocol: str) -> None:
        pushes = self.collect(protocol)
        self.check_description(pushes[-1], protocol)
        self.check_values(pushes[-1])
        self.check_deltas(pushes)
        self.assertRegex(self.log(), r"(?s)it answered 503.*again")
        self.assertEqual(self.log().count("has rejected some"), 1)
        self.assertNotIn("hunter2", self.log())

    def test_json(self) -> None:
        self.check("http/json")

    def test_protobuf(self) -> None:
        self.check("http/protobuf")

    def test_a_silent_collector_fails_no_run(self) -> None:
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        url = f"http://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/?key=hunter2"
        worker = self.start_pushing(url, "bounded", {}, shutdown_budget_secs=1)
        self.assertEqual(worker.wait(PATIENCE), 0, self.log())
        self.assertIn("the time for a last push is over", self.log())
        self.assertNotIn("hunter2", self.log())
