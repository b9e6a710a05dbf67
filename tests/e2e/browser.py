#!/usr/bin/env python3
"""Headless Chromium, driven over its debugging pipe.

    browser.py REPORT FOLDER [ROUTE...]    saves a light and a dark screenshot of each route
"""
import base64
import fcntl
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from support import Case

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_S = 90
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab. `problems` lists its console errors, exceptions and requests for anything else."""

    def __init__(self, width=1280, height=900):
        self.profile = tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True)
        self.problems, self.url, self.session = [], None, None
        self.unread, self.calls = b"", 0
        theirs_in, self.writer = os.pipe()
        self.reader, theirs_out = os.pipe()

        def place_pipes():
            for copy, place in [(fcntl.fcntl(end, fcntl.F_DUPFD, 5), place)
                                for end, place in ((theirs_in, 3), (theirs_out, 4))]:
                os.dup2(copy, place)

        self.process = subprocess.Popen(
            [CHROMIUM, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
             "--disable-background-networking", "--disable-component-update", "--no-first-run",
             "--disable-extensions", "--no-proxy-server", "--hide-scrollbars",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
             "--remote-debugging-pipe", f"--user-data-dir={self.profile.name}", "about:blank"],
            env={**os.environ, "XDG_CONFIG_HOME": self.profile.name,
                 "XDG_CACHE_HOME": self.profile.name},
            preexec_fn=place_pipes, close_fds=False, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(theirs_in)
        os.close(theirs_out)
        tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.reader)
        os.close(self.writer)
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.reader], [], [], PATIENCE_S)[0]
            more = os.read(self.reader, 1 << 20) if ready else b""
            assert more, "Chromium does not answer"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def notice(self, event, details):
        if event == "Runtime.exceptionThrown":
            thrown = details["exceptionDetails"]
            self.problems.append(thrown.get("exception", {}).get("description", thrown["text"]))
        elif event == "Runtime.consoleAPICalled" and details["type"] in ("error", "warning"):
            self.problems += [arg.get("description", arg.get("value")) for arg in details["args"]]
        elif event == "Log.entryAdded" and details["entry"]["level"] in ("error", "warning"):
            self.problems.append(details["entry"]["text"])
        elif event == "Network.requestWillBeSent":
            url = details["request"]["url"]
            if url != self.url and not url.startswith("data:"):
                self.problems.append(f"a request for {url}")
        elif event == "Page.javascriptDialogOpening":
            raise AssertionError(f"the page opened a dialog: {details['message']}")

    def call(self, method, **params):
        """A command of the DevTools protocol."""
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params}
        if self.session:
            request["sessionId"] = self.session
        os.write(self.writer, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            self.notice(message.get("method"), message.get("params"))
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    def eval(self, expression):
        """The value of a JavaScript expression, or of the promise that it gives."""
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, f"{expression}: {answer['result']}"
        return answer["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE_S
        while not self.eval(f"Boolean({expression})"):
            assert time.monotonic() < deadline, f"never true: {expression}; {self.problems}"
            time.sleep(0.02)

    def settle(self):
        """Waits until the view of the address is drawn."""
        self.wait_for("document.documentElement?.dataset.drawn === (location.hash || '#/')")
        self.eval(NEXT_FRAME)

    def open(self, page, route=""):
        """Loads a file, or the URL of a server on 127.0.0.1."""
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href === 'about:blank'")
        self.url = page if str(page).startswith("http") else Path(page).resolve().as_uri()
        self.call("Page.navigate", url=self.url + route)
        self.settle()

    def go(self, route):
        self.eval(f"location.hash = {json.dumps(route)}")
        self.settle()

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each element `e` that the selector finds."""
        return self.eval(f"[...document.querySelectorAll({json.dumps(selector)})]"
                         f".map((e) => {expression})")

    def text(self, selector="main"):
        return "\n".join(self.each(selector, "e.innerText")).replace("\xa0", " ")

    def links(self, selector="main a"):
        return self.each(selector, "e.getAttribute('href')")

    def click(self, selector):
        self.eval(f"document.querySelector({json.dumps(selector)}).click()")
        self.settle()

    def press(self, key):
        """Tab or Enter."""
        code, text = {"Tab": (9, ""), "Enter": (13, "\r")}[key]
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code,
                      text=text)
        self.settle()

    def follow(self, selector):
        """Tabs on to the next such link, and opens it."""
        for _ in range(50):
            self.press("Tab")
            if self.eval(f"document.activeElement.matches({json.dumps(selector)})"):
                address = self.eval("document.activeElement.hash")
                self.press("Enter")
                self.wait_for(f"document.documentElement.dataset.drawn === {json.dumps(address)}")
                return
        raise AssertionError(f"Tab does not reach {selector}")

    def charts(self, expression="c.getOption()"):
        """The expression's value for each chart `c` of the view."""
        return self.each(".plot", f"((c) => {expression})(echarts.getInstanceByDom(e))")

    def tooltip(self, chart=0, series=0, point=0):
        """Shows the tooltip of a point, and gives its text."""
        plot = f"document.querySelectorAll('.plot')[{chart}]"
        self.eval(f"echarts.getInstanceByDom({plot}).dispatchAction("
                  f"{{type: 'showTip', seriesIndex: {series}, dataIndex: {point}}})")
        self.wait_for(f"{plot}.querySelector('.tip')")
        return self.eval(f"{plot}.querySelector('.tip').innerText").replace("\xa0", " ")

    def prefer(self, scheme):
        """Makes "light" or "dark" the system's choice."""
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.eval(NEXT_FRAME)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def screenshot(self, path, most_height=2400):
        width, height = self.eval("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": min(height, most_height), "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(shot["data"]))


@unittest.skipUnless(CHROMIUM, "Chromium is not installed")
class BrowserCase(Case):
    """Tests that share `self.browser`. Each fails if the page logs an error or makes a request."""

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        problems, self.browser.problems = self.browser.problems, []
        self.assertEqual(problems, [])

    def open_report(self, *args, route=""):
        """Writes the workspace's report and opens it."""
        self.browser.open(self.answer("report", *args)["report"], route)


def main(page, folder, *routes):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Browser() as browser:
        browser.open(page)
        for route in routes or browser.links("nav a"):
            browser.go(route)
            name = re.sub(r"\W+", "-", route).strip("-")[:80] or "overview"
            for scheme in ("light", "dark"):
                browser.prefer(scheme)
                browser.screenshot(path := Path(folder) / f"{name}-{scheme}.png")
                print(path)
        return "\n".join(map(str, browser.problems)) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
