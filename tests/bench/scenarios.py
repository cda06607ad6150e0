"""What is measured: the messages, and the pipelines that read them."""

import io
import json
import struct
from dataclasses import dataclass
from typing import Any

import avro.io
import avro.schema

COUNTRIES = ["US", "CA", "GB", "DE", "FR", "JP", "BR", "IN", "AU", "NL"]
DEVICES = ["ios", "android", "web", "desktop"]
DISTINCT_ROWS = 1000
FIELDS: dict[str, Any] = {
    "id": "long",
    "user_id": "string",
    "email": "string",
    "country": "string",
    "device": "string",
    "amount": "double",
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 4},
    "ts": "long",
    "sel_key": "int",
}


def record_schema(fields: dict[str, Any]) -> str:
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return json.dumps({"type": "record", "name": "BenchRecord", "fields": listed})


def row(i: int) -> dict[str, Any]:
    return {
        "id": i,
        "user_id": f"user_{i}",
        "email": f"user_{i}@example.com",
        "country": COUNTRIES[i % 10],
        "device": DEVICES[i % 4],
        "amount": i + 0.5,
        "price": i.to_bytes(16, "big"),
        "ts": 1_700_000_000 + i,
        "sel_key": i % 10,
    }


def avro_payloads(schema_id: int) -> list[bytes]:
    # As a decimal, the library would write the price in as few bytes as it needs, not in 16.
    writer = avro.io.DatumWriter(avro.schema.parse(record_schema(FIELDS | {"price": "bytes"})))
    payloads = []
    for i in range(DISTINCT_ROWS):
        body = io.BytesIO()
        writer.write(row(i), avro.io.BinaryEncoder(body))
        payloads.append(struct.pack(">bI", 0, schema_id) + body.getvalue())
    return payloads


def kafka_source(topic: str) -> dict[str, Any]:
    return {"type": "kafka", "topic": topic, "starting_offsets": "earliest", "primary_key": "id"}


@dataclass(frozen=True)
class Scenario:
    name: str
    sql: str
    keeps_one_in: int

    def pipeline(self, topic: str) -> dict[str, Any]:
        return {
            "sources": {"events": kafka_source(topic)},
            "transforms": {"shaped": {"type": "sql", "primary_key": "id", "sql": self.sql}},
            "sinks": {"nowhere": {"type": "blackhole", "from": "shaped"}},
        }


SCENARIOS = [
    Scenario(
        "avro_cdc_projection",
        "SELECT id, user_id, email, lower(country) AS country, device, amount,"
        " amount * 1.1 AS amount_with_fee, price, ts FROM events",
        keeps_one_in=1,
    ),
    Scenario(
        "avro_cdc_filter",
        "SELECT id, user_id, email, country, ts FROM events WHERE sel_key = 0",
        keeps_one_in=10,
    ),
]
