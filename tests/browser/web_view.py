#!/usr/bin/env python3
"""usage: tests/browser/web_view.py BUILD_DIR

Tests the web view in headless Chromium, against a running pipeline.
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.dont_write_bytecode = True

from chromium import Chromium  # noqa: E402
from fixtures import add_file, other_site, worker  # noqa: E402

MARKUP = '<img src=x onerror="document.title=1"></td><b>bold</b>'
LARGE, DECIMAL = "9223372036854775807", "12345678901234567890.10"

PIPELINE = """
sources:
  orders:
    type: file
    path: orders
    format: jsonl
    primary_key: id
    mode: {poll_interval: 50ms, settle_time: 1ms}
    schema: {id: int64, note: string}
    on_error: dead_letter
transforms:
  priced:
    type: sql
    primary_key: id
    sql: SELECT *, CAST('%s' AS DECIMAL(30, 2)) AS price, [id, 1] AS pair FROM orders
sinks:
  archive: {type: blackhole, from: priced}
  hook: {type: webhook, from: priced, url: "%s"}
  rejects: {type: blackhole, from: orders.dead_letters}
"""

# Yields the type of the first message, or "refused".
OPEN_SOCKET = """new Promise((resolve) => {
  const socket = new WebSocket("%s/admin/ws");
  socket.onmessage = (event) => resolve(JSON.parse(event.data).type);
  socket.onerror = () => resolve("refused");
})"""

TWO_WORKERS = """import("./model.js").then(({ Model }) => {
  const model = new Model();
  const post = (message) => model.take(JSON.stringify(message));
  const stats = (worker, time, rows_out, lag) =>
    post({ type: "stats", worker, time, state: "running", nodes: { a: { rows_out, lag } } });
  const look = () => ["rowsOut", "rate", "lag"].map((key) => model.figures({ name: "a" })[key]);
  stats("v", 0, 100, 9); stats("w", 500, 0, null); stats("v", 2000, 120, 3); stats("w", 1500, 5, 4);
  for (const worker of ["v", "w", "v"]) post({ type: "row", worker, node: "a", seq: 1, time: 1 });
  const both = look();
  post({ type: "gone", worker: "v" });
  return [both, look(), model.rows.get("a").length];
})"""


def node(name: str) -> str:
    return f'.node[data-name="{name}"]'


def the_graph_shows_each_node_and_its_troubles(page: Chromium) -> None:
    page.wait_for("#state", "running")
    names = {"orders", "orders.dead_letters", "priced", "archive", "hook", "rejects"}
    assert set(page.texts(".node title")) == names, page.texts(".node title")
    assert len(page.texts(".edge")) == 5 and len(page.texts(".edge.dead-letters")) == 2
    page.wait_for(node("orders"), "1 rejected")
    page.wait_for(node("hook") + ".troubled", "error")


def a_click_shows_the_schema_and_exact_rows_as_text(page: Chromium) -> None:
    page.click(node("priced"))
    page.wait_for("#node-name", "priced")
    page.wait_for("#rows td", LARGE)
    assert page.texts("#rows th")[1:] == ["_gs_op", "id", "note", "price", "pair"]
    cells = page.texts("#rows td")[1:]
    assert cells == ["insert", LARGE, MARKUP, DECIMAL, f"[{LARGE},1]"], cells
    assert page.texts("#rows td *") == []
    assert page.texts("#schema td")[0] == "id key"
    page.wait_for("#schema td", "int64")


def the_keyboard_moves_along_the_graph(page: Chromium) -> None:
    page.click(node("archive"))
    page.press("ArrowDown")
    page.wait_for("#node-name", "hook")
    page.wait_for("#notice", "503")
    assert page.texts("#node-problem") == [""], "the error shows twice"


def workers_are_merged(page: Chromium) -> None:
    merged = page.evaluate(TWO_WORKERS)
    assert merged == [[125, 15, 7], [5, 5, 4], 2], merged


def only_its_own_origin_can_read(page: Chromium, url: str, other_url: str) -> None:
    open_socket = OPEN_SOCKET % url.replace("http", "ws")
    assert page.evaluate(open_socket) == "pipeline"
    page.visit(other_url)
    page.wait_for("h1", "elsewhere")
    assert page.evaluate(open_socket) == "refused"
    for mode in ("cors", "no-cors"):
        fetch = f'fetch("{url}/admin/live-data", {{mode: "{mode}"}})'
        assert page.evaluate(f'{fetch}.then(() => "let in", () => "refused")') == "refused"


def it_reconnects_and_asks_for_the_token(page: Chromium) -> None:
    for token, selector, part in (("guess", "#notice", "wrong"), ("s3cret", "#state", "running")):
        page.wait_for("#login:not([hidden])")
        page.call("Input.insertText", text=token)
        page.click("#login button")
        page.wait_for(selector, part)


def it_takes_the_token_from_the_fragment(page: Chromium, url: str) -> None:
    page.visit(url + "/?afresh")
    page.wait_for("#login:not([hidden])")
    page.visit(url + "/#token=s3cret")
    page.wait_for("#state", "running")


def main(program: Path, folder: Path) -> None:
    add_file(folder / "orders", "1", [json.dumps({"id": int(LARGE), "note": MARKUP}), '{"id":"x"}'])
    with closing(Chromium(folder)) as page, other_site(lambda: 503) as other_url:
        pipeline = PIPELINE % (DECIMAL, other_url)
        with worker(program, folder, pipeline) as url:
            page.visit(url)
            the_graph_shows_each_node_and_its_troubles(page)
            a_click_shows_the_schema_and_exact_rows_as_text(page)
            the_keyboard_moves_along_the_graph(page)
            workers_are_merged(page)
            only_its_own_origin_can_read(page, url, other_url)
            page.visit(url)
            page.wait_for("#state", "running")
        page.wait_for("#state", "offline")

        # A folder of its own, since the first worker's lease has not run out.
        again = folder / "again"
        (again / "orders").mkdir(parents=True)
        port = url.rsplit(":", 1)[1]
        with worker(program, again, pipeline, admin_api_port=port, admin_api_token="s3cret"):
            it_reconnects_and_asks_for_the_token(page)
            it_takes_the_token_from_the_fragment(page, url)
        assert not page.exceptions, page.exceptions
    print("The web view passed.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        main(Path(sys.argv[1]) / "bin/runnel", Path(name))
