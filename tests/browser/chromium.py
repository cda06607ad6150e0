"""Drives one tab of a headless Chromium, over the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import signal
import time
from pathlib import Path
from typing import Any

PATIENCE_S = 60

# Without the last four, it calls its makers' servers.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--remote-debugging-pipe",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Chromium:
    def __init__(self, folder: Path) -> None:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        if not program:
            raise SystemExit("chromium is not on PATH; run scripts/deps browser, or set CHROMIUM")
        flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        its_input, self.commands = os.pipe()
        self.replies, its_output = os.pipe()
        self.pid = os.posix_spawn(
            program,
            [program, *flags, "about:blank"],
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 2, folder / "chromium.log", os.O_WRONLY | os.O_CREAT, 0o600),
                (os.POSIX_SPAWN_DUP2, its_input, 3),
                (os.POSIX_SPAWN_DUP2, its_output, 4),
            ],
            setpgroup=0,
        )
        os.close(its_input)
        os.close(its_output)
        self.unread = b""
        self.last_id = 0
        self.exceptions: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")

    def close(self) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            is_ready = select.select([self.replies], [], [], PATIENCE_S)[0]
            piece = os.read(self.replies, 1 << 20) if is_ready else b""
            assert piece, "Chromium does not answer"
            self.unread += piece
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def call(self, method: str, **params: Any) -> Any:
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.last_id:
            if message.get("method") == "Runtime.exceptionThrown":
                self.exceptions.append(message["params"])
        assert "result" in message, f"{method}: {message}"
        return message["result"]

    def evaluate(self, code: str) -> Any:
        reply = self.call(
            "Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in reply, f"{code}: {reply}"
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map((element) => element.textContent)")

    def wait_for(self, selector: str, part: str = "") -> None:
        """Until an element of that kind has that in its text."""
        deadline = time.monotonic() + PATIENCE_S
        while not any(part in text for text in self.texts(selector)):
            assert time.monotonic() < deadline, f"no {part!r} in {self.texts(selector)}"
            assert not self.exceptions, self.exceptions
            time.sleep(0.05)

    def visit(self, url: str, width: int = 1280, height: int = 760) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=url)

    def click(self, selector: str) -> None:
        found = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{found}.getBoundingClientRect().toJSON()")
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, key: str) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
