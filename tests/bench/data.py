"""The rows that the benchmark reads, and the topics that hold them."""

import io
import json
import random
import struct
import subprocess
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache, cached_property
from typing import Any

import avro.io
import avro.schema
from config import BROKERS, BUILD
from produce import create_topic, register

Row = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """A column's type, as each system spells it."""

    avro: Any
    runnel: str
    flink: str
    postgres: str
    is_nullable: bool = False

    def or_null(self) -> "Kind":
        return Kind(["null", self.avro], self.runnel, self.flink, self.postgres, is_nullable=True)


INT = Kind("int", "int32", "INT", "integer")
LONG = Kind("long", "int64", "BIGINT", "bigint")
DOUBLE = Kind("double", "float64", "DOUBLE", "double precision")
BOOLEAN = Kind("boolean", "boolean", "BOOLEAN", "boolean")
TEXT = Kind("string", "string", "STRING", "text")
MONEY = Kind(
    {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 4},
    *["decimal(20,4)"] * 3,
)
TIME = Kind({"type": "long", "logicalType": "timestamp-millis"}, "timestamp", "TIMESTAMP(3)", "")

COUNTRIES = ["US", "CA", "GB", "DE", "FR", "JP", "BR", "IN", "AU", "NL"]
DEVICES = ["ios", "android", "web", "desktop"]
NAMES = ["ana", "bo", "chen", "dmitri", "elizabeth", "farid", "grace", "ingrid", "josé", "łucja"]
DOMAINS = ["example.com", "mail.example.org", "example.net", "research.university.example"]
MERCHANTS = 1000

NARROW_COLUMNS = {
    "id": LONG,
    "user_id": TEXT,
    "email": TEXT,
    "country": TEXT,
    "device": TEXT,
    "amount": DOUBLE,
    "price": MONEY,
    "ts": LONG,
    "sel_key": INT,
}
EXTRA_KINDS = [
    *(TEXT, LONG, TEXT.or_null(), DOUBLE, MONEY.or_null()),
    *(INT, TEXT, BOOLEAN, LONG.or_null(), TIME),
]
EXTRA_COLUMNS = {f"extra_{i}": kind for i, kind in enumerate(EXTRA_KINDS * 3)}


def plain_row(i: int) -> Row:
    return {
        "id": i,
        "user_id": f"user_{i}",
        "email": f"user_{i}@example.com",
        "country": COUNTRIES[i % 10],
        "device": DEVICES[i % 4],
        "amount": i + 0.5,
        "price": Decimal(i).scaleb(-4),
        "ts": 1_700_000_000 + i,
        "sel_key": i % 10,
    }


def random_value(kind: Kind, chance: random.Random) -> Any:
    if kind.is_nullable and chance.random() < 0.3:
        return None
    magnitude = chance.randrange(10 ** chance.randint(1, 9))
    return {
        "int32": magnitude,
        "int64": magnitude * chance.choice([1, -1, 1000]),
        "float64": magnitude / 100,
        "boolean": magnitude % 2 == 0,
        "string": chance.randbytes(chance.choice([3, 8, 20, 32])).hex(),
        "decimal(20,4)": Decimal(magnitude).scaleb(-4),
        "timestamp": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(milliseconds=magnitude),
    }[kind.runnel]


def varied_row(i: int) -> Row:
    chance = random.Random(i)
    user = chance.randrange(10 ** chance.randint(3, 9))
    return {
        "id": i,
        "user_id": f"user_{user}",
        "email": f"{chance.choice(NAMES)}.{user}@{chance.choice(DOMAINS)}",
        "country": chance.choice(COUNTRIES),
        "device": chance.choice(DEVICES),
        "amount": random_value(DOUBLE, chance),
        "price": random_value(MONEY, chance),
        "ts": 1_700_000_000 + chance.randrange(10**8),
        "sel_key": chance.randrange(10),
    }


def wide_row(i: int) -> Row:
    chance = random.Random(-i)
    extras = {name: random_value(kind, chance) for name, kind in EXTRA_COLUMNS.items()}
    return varied_row(i) | {"merchant_id": chance.randrange(MERCHANTS)} | extras


def avro_schema(types: dict[str, Any]) -> str:
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return json.dumps({"type": "record", "name": "BenchRecord", "fields": fields})


def avro_long(number: int) -> bytes:
    """Of a number that is not negative. The library is too slow for every message's id."""
    number, encoded = number << 1, bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def to_json(row: Row) -> str:
    return json.dumps(row, ensure_ascii=False, separators=(",", ":"), default=float)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A stream of messages. Each has an id, and takes its other columns from a pool, in turn."""

    columns: dict[str, Kind]
    make_row: Callable[[int], Row]
    pool_size: int
    data_format: str = "avro"
    change: Callable[[int], tuple[int, bytes]] = lambda i: (i, b"c")  # a message's id and op
    pads_decimals: bool = False

    def row(self, i: int) -> Row:
        return self.make_row(i % self.pool_size) | {"id": self.change(i)[0]}

    def pool(self, rows: int) -> list[Row]:
        return [self.make_row(i) for i in range(min(rows, self.pool_size))]

    @cached_property
    def tail_writer(self) -> avro.io.DatumWriter:
        # As a decimal, the library would write the price in as few bytes as it needs.
        types = {name: kind.avro for name, kind in self.columns.items() if name != "id"}
        padded = {"price": "bytes"} if self.pads_decimals else {}
        return avro.io.DatumWriter(avro.schema.parse(avro_schema(types | padded)))

    def encode_tail(self, row: Row) -> bytes:
        """What follows the id, which is the first column."""
        tail = {name: value for name, value in row.items() if name != "id"}
        if self.data_format == "json":
            return b"," + to_json(tail).encode()[1:]
        if self.pads_decimals:
            tail["price"] = int(tail["price"].scaleb(4)).to_bytes(16, "big")
        body = io.BytesIO()
        self.tail_writer.write(tail, avro.io.BinaryEncoder(body))
        return body.getvalue()

    def messages(self, topic: str, rows: int) -> Iterator[bytes]:
        """In the form that fill.c reads."""
        tails = [self.encode_tail(row) for row in self.pool(rows)]
        head, encode_id = b'{"id":', b"%d".__mod__
        if self.data_format == "avro":
            schema = avro_schema({name: kind.avro for name, kind in self.columns.items()})
            head, encode_id = struct.pack(">bI", 0, register(f"{topic}-value", schema)), avro_long
        for i in range(rows):
            key, op = self.change(i)
            payload = head + encode_id(key) + tails[i % self.pool_size]
            yield struct.pack("=Ic", len(payload), op) + payload


def every_other_an_update(i: int) -> tuple[int, bytes]:
    return (i // 2, b"c") if i % 2 == 0 else (i * 2654435761 % 2**32 % (i // 2 + 1), b"u")


CYCLED = Dataset(
    NARROW_COLUMNS, plain_row, 1000, change=lambda i: (i % 1000, b"c"), pads_decimals=True
)
VARIED = Dataset(NARROW_COLUMNS, varied_row, 100_000)
VARIED_JSON = Dataset(NARROW_COLUMNS, varied_row, 100_000, data_format="json")
HALF_UPDATES = Dataset(NARROW_COLUMNS, varied_row, 100_000, change=every_other_an_update)
WIDE = Dataset(NARROW_COLUMNS | {"merchant_id": INT} | EXTRA_COLUMNS, wide_row, 20_000)


@dataclass(frozen=True)
class Topic:
    name: str
    dataset: Dataset
    rows: int

    def open_producer(self, linger_ms: int) -> "subprocess.Popen[bytes]":
        command = [BUILD / "bench/fill", BROKERS, self.name, str(linger_ms)]
        return subprocess.Popen(command, stdin=subprocess.PIPE)


def new_name() -> str:
    return f"bench_{uuid.uuid4().hex}"


def empty_topic(dataset: Dataset, rows: int) -> Topic:
    topic = Topic(new_name(), dataset, rows)
    create_topic(BROKERS, topic.name, partitions=1, settings={})
    return topic


@cache
def filled_topic(dataset: Dataset, rows: int) -> Topic:
    topic = empty_topic(dataset, rows)
    with topic.open_producer(linger_ms=500) as producer:  # so that every batch is full
        producer.stdin.writelines(dataset.messages(topic.name, rows))
    if producer.returncode != 0:
        raise SystemExit("the topic could not be filled")
    return topic
