"""How Runnel behaves with a tenth of the rows, behind a stalled sink, and with two lanes."""

from config import ROWS, SECONDS
from data import VARIED, filled_topic
from engines import Job, runnel_source, start_pipeline, start_runnel
from process import Figures
from scenarios import CLEAN_UP, PROJECTION, Scenario
from sinks import PostgresTable, psql
from throughput import finish, run_engine

SCRIPT = """function process(row) {
  let hash = 0;
  for (let round = 0; round < 10; round++)
    for (let i = 0; i < row.email.length; i++) hash = (hash * 31 + row.email.charCodeAt(i)) | 0;
  return {...row, hash};
}"""


def tenth_of_the_rows() -> Figures:
    return run_engine(Scenario("", VARIED, PROJECTION, rows=ROWS // 10), "runnel")


def stalled_sink() -> Figures:
    """Another session locks the table once rows flow, and holds it. The topic has plenty more."""
    with PostgresTable() as table:
        job = Job(filled_topic(VARIED, ROWS), CLEAN_UP, table)
        with start_runnel(job) as worker:
            while table.count() == 0:
                if worker.has_ended:
                    raise worker.fail("ended")
            psql("BEGIN", f"LOCK {table.name}", f"SELECT pg_sleep({SECONDS / 2})", "ROLLBACK")
            return {"rows": table.count()} | worker.cost_so_far()


def script_lanes(lanes: int) -> Figures:
    topic = filled_topic(VARIED, ROWS // 50)
    script = {"type": "script", "language": "js", "script": SCRIPT, "parallelism": lanes}
    pipeline = {
        "sources": {"events": runnel_source(topic)},
        "transforms": {"hashed": script | {"from": "events", "primary_key": "id"}},
        "sinks": {"nowhere": {"type": "blackhole", "from": "hashed"}},
    }
    with start_pipeline(pipeline, topic.rows) as worker:
        return finish(worker, topic.rows, topic.rows)
