"""Writes a table of every type as Arrow IPC with pyarrow, and checks the copy that comes back.

usage: ipc_peer.py OUTPUT INPUT, where INPUT is a named pipe.
"""

import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

COLUMNS = {
    "a": (pa.bool_(), True),
    "b": (pa.int16(), -2),
    "c": (pa.uint64(), 2**64 - 1),
    "d": (pa.float32(), 0.5),
    "e": (pa.decimal128(9, 2), Decimal("-1.25")),
    "f": (pa.decimal256(50, 0), Decimal(10**40)),
    "g": (pa.string(), "zoë"),
    "h": (pa.binary(), b"\0\xff"),
    "i": (pa.date32(), 1),
    "j": (pa.time32("ms"), 1),
    "k": (pa.time64("us"), 1),
    "l": (pa.timestamp("us", "UTC"), 1),
    "m": (pa.timestamp("s"), 1),
    "n": (pa.binary(2), b"ab"),
    "o": (pa.list_(pa.struct({"x": pa.int64()})), [{"x": 1}, None]),
    "p": (pa.map_(pa.string(), pa.float64()), [("k", 1.5)]),
}


def main() -> None:
    table = pa.table({k: pa.array([v, None, v], kind) for k, (kind, v) in COLUMNS.items()})
    backwards = table.select(list(reversed(COLUMNS)))
    with pa.ipc.new_stream(sys.argv[1], backwards.schema) as writer:
        writer.write_batch(backwards.to_batches()[0].slice(0, 0))
        writer.write_table(backwards, max_chunksize=2)
    print("written", flush=True)

    copy = pa.ipc.open_stream(Path(sys.argv[2]).read_bytes()).read_all()
    copy.validate(full=True)
    if not copy.equals(table):
        sys.exit(f"expected {table}, but got {copy}")


if __name__ == "__main__":
    main()
