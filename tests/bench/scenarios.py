"""What is measured under full load: the rows, the query, the sink, and a model of the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from config import ROWS
from data import CYCLED, HALF_UPDATES, MERCHANTS, VARIED, VARIED_JSON, WIDE, Dataset, Row, new_name
from sinks import ClickHouseTable, KafkaTopic, PostgresTable, Sink, psql


@dataclass(frozen=True)
class Query:
    columns: str
    model: Callable[[Row], Row | None]  # None for a row that is left out
    where: str = ""
    looks_up_category: bool = False  # adds that column, from the table of merchants


def pick(row: Row, names: str) -> Row:
    return {name: row[name] for name in names.split()}


def category(merchant: int) -> str:
    return f"category_{merchant % 37}"


@cache
def merchants_table() -> str:
    name = new_name()
    rows = ", ".join(f"({merchant}, '{category(merchant)}')" for merchant in range(MERCHANTS))
    psql(f"CREATE TABLE {name} (merchant integer PRIMARY KEY, category text)")
    psql(f"INSERT INTO {name} VALUES {rows}")
    return name


def project(row: Row) -> Row:
    computed = {"country": row["country"].lower(), "amount_with_fee": row["amount"] * 1.1}
    return pick(row, "id user_id email device amount price ts") | computed


def enrich(row: Row) -> Row:
    return row | {
        "segment": f"{row['country'].lower()}-{row['device']}",
        "amount_with_fee": row["amount"] * 1.1,
        "tier": "large" if row["amount"] >= 1000 else "small",
        "category": category(row["merchant_id"]),
    }


PROJECTION = Query(
    "id, user_id, email, lower(country) AS country, device, amount,"
    " amount * 1.1 AS amount_with_fee, price, ts",
    project,
)
FILTER = Query(
    "id, user_id, email, country, ts",
    lambda row: pick(row, "id user_id email country ts") if row["sel_key"] == 0 else None,
    where="WHERE sel_key = 0",
)
CLEAN_UP = Query(
    "id, user_id, email, lower(country) AS country, device, amount, price, ts, sel_key",
    lambda row: row | {"country": row["country"].lower()},
)
ENRICH = Query(
    f"{', '.join(WIDE.columns)}, lower(country) || '-' || device AS segment,"
    " amount * 1.1 AS amount_with_fee,"
    " CASE WHEN amount >= 1000 THEN 'large' ELSE 'small' END AS tier",
    enrich,
    looks_up_category=True,
)


@dataclass(frozen=True, eq=False)
class Scenario:
    name: str
    dataset: Dataset
    query: Query
    sink: type[Sink] = Sink
    floor: str | None = "consume"
    rows: int = ROWS
    engines: tuple[str, ...] = ("runnel", "flink")
    other_sinks: dict[str, type[Sink]] = field(default_factory=dict)  # by system

    def expected_rows(self, messages: int) -> list[Row]:
        results = (self.query.model(self.dataset.row(i)) for i in range(messages))
        rows = [row for row in results if row]
        return list({row["id"]: row for row in rows}.values()) if self.sink.is_keyed else rows

    def rows_out(self, messages: int) -> int:
        """How many reach the sink. No query's choice depends on the id."""
        kept = [self.query.model(row) is not None for row in self.dataset.pool(messages)]
        rounds, rest = divmod(messages, len(kept))
        return rounds * sum(kept) + sum(kept[:rest])

    def rows_stored(self, messages: int) -> int:
        if not self.sink.is_keyed:
            return self.rows_out(messages)
        return sum(self.dataset.change(i)[1] == b"c" for i in range(messages))


SCENARIOS = [
    Scenario("fetch_only", VARIED, CLEAN_UP, floor="fetch", engines=()),
    Scenario("avro_cdc_projection", CYCLED, PROJECTION),
    Scenario("avro_cdc_filter", CYCLED, FILTER),
    Scenario("avro_varied_projection", VARIED, PROJECTION),
    Scenario("avro_varied_filter", VARIED, FILTER),
    Scenario("json_filter", VARIED_JSON, FILTER),
    Scenario("kafka_to_kafka", VARIED, CLEAN_UP, KafkaTopic, "relay", ROWS // 2),
    Scenario(
        "enrich_clickhouse",
        WIDE,
        ENRICH,
        ClickHouseTable,
        rows=ROWS // 5,
        other_sinks={"flink": Sink},
    ),
    Scenario("enrich_blackhole", WIDE, ENRICH, floor=None, rows=ROWS // 5, engines=("runnel",)),
    Scenario("kafka_to_postgres", VARIED, CLEAN_UP, PostgresTable, "copy", ROWS // 5),
    Scenario("kafka_to_postgres_updates", HALF_UPDATES, CLEAN_UP, PostgresTable, None, ROWS // 10),
]
