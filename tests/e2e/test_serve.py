"""`serve`, and the metrics that it and `export` give."""
import fcntl
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import time
import unittest
import urllib.error
import urllib.parse
import urllib.request

import meter_servers
from browser import CHROMIUM, Browser
from support import Case, scored

ODD = 'a"b\\c<script>'
FLEET = {"n1": 100, "n2": 101, "n3": 99, "n4": 100.5, "n5": 99.5, ODD: 100, "slow": 50}
MARCH_FIRST_S = 1_709_251_200


def parse(text):
    """Each metric's samples, as (labels, value)."""
    metrics = {}
    for name, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M):
        pairs = re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)
        metrics.setdefault(name, []).append(
            ({key: json.loads(quoted) for key, quoted in pairs}, float(value)))
    return metrics


def by(label, samples):
    return {labels[label]: value for labels, value in samples}


def verdicts(metrics):
    return {(labels["benchmark"], labels["target"]): labels["verdict"]
            for labels, _ in metrics["rackdyno_verdict"]}


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.2)
    return found


class MetricsCase(Case):
    def import_fleet(self, benchmark="memory"):
        cells = {name: '"' + name.replace('"', '""') + '"' for name in FLEET}
        rows = [f"{cells[name]},{value},2024-03-01T00:00:00Z,{'' if name == 'n1' else 300}\n"
                for name, value in FLEET.items()]
        self.rackdyno("import", self.write("fleet.csv", "node,score,time,watts\n" + "".join(rows)),
                      "--benchmark", benchmark, "--target-column", "node", "--value-column",
                      "score", "--time-column", "time", "--telemetry", "power_w=watts")

    def checked(self, text):
        """The metrics, once promtool has passed them."""
        done = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                              capture_output=True, check=False)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))
        return parse(text)

    def exported(self):
        self.rackdyno("export", "out.prom")
        return self.checked((self.folder / "out.prom").read_text())


class TextFile(MetricsCase):
    def test_results_findings_and_verdicts(self):
        self.import_fleet()
        metrics = self.exported()
        self.assertEqual(by("target", metrics["rackdyno_result"]), FLEET)
        self.assertEqual(by("target", metrics["rackdyno_result_timestamp_seconds"]),
                         dict.fromkeys(FLEET, MARCH_FIRST_S))
        self.assertEqual(by("target", metrics["rackdyno_result_deviation_ratio"])["slow"], -0.5)
        self.assertEqual(by("target", metrics["rackdyno_result_power_watts"]),
                         {name: 300 for name in FLEET if name != "n1"})
        self.assertNotIn("rackdyno_result_temperature_celsius", metrics)
        expected = {("memory", name): "suspect" if name == "slow" else "healthy" for name in FLEET}
        self.assertEqual(verdicts(metrics), expected)
        self.assertEqual(by("severity", metrics["rackdyno_findings"]),
                         {"info": 0, "warning": 0, "critical": 1})
        [(finding, _)] = metrics["rackdyno_finding_info"]
        self.assertEqual((finding["target"], finding["kind"]), ("slow", "outlier"))
        self.assertNotIn("simulated", finding)

        self.rackdyno("ack", finding["id"], "--until", "7d", "--reason", "a DIMM is on order")
        with (self.folder / "out.prom").open() as reader:
            metrics = self.exported()
            self.assertIn('acknowledged="false"', reader.read())
        self.assertEqual(by("severity", metrics["rackdyno_findings"])["critical"], 0)
        self.assertEqual(by("acknowledged", metrics["rackdyno_finding_info"]), {"true": 1})
        self.assertEqual(verdicts(metrics), expected)

    def test_the_daemon_renews_it_and_nothing_unjudged_is_healthy(self):
        plan = self.plan(scored("alone", "echo score: 5"), scored("broken", "exit 1"),
                         scored("limited", "echo score: 5", expect={"min": 4}),
                         {"name": "instant", "command": "true"})
        self.rackdyno("daemon", plan, "--once", "--textfile", "out.prom", status=1)
        metrics = self.checked((self.folder / "out.prom").read_text())
        self.assertEqual({name: verdict for (name, _), verdict in verdicts(metrics).items()},
                         {"alone": "unjudged", "instant": "unjudged", "broken": "suspect",
                          "limited": "healthy"})
        self.assertNotIn("broken", by("benchmark", metrics["rackdyno_result"]))
        self.assertEqual([(labels, count) for labels, count in metrics["rackdyno_campaigns"]
                          if count], [({"kind": "check", "state": "finished"}, 1)])
        [(_, ended_s)] = metrics["rackdyno_last_check_timestamp_seconds"]
        self.assertAlmostEqual(ended_s, time.time(), delta=300)

        [path] = self.folder.glob("rackdyno-data/runs/*/limited/*/*/result.json")
        result = json.loads(path.read_text())
        self.write(path.parents[2] / "retired" / path.parent.name / path.name, {
            **result, "id": result["id"].replace(f"/{result['target']}/", "/retired/"),
            "target": "retired", "time": "2024-03-01T00:00:00Z"})
        self.rackdyno("rebuild")
        judged = verdicts(self.exported())
        self.assertEqual([judged["limited", name] for name in (result["target"], "retired")],
                         ["healthy", "unjudged"])

    def test_every_sample_of_a_demo_says_so(self):
        self.import_fleet()
        marker = self.folder / "rackdyno-data" / "workspace.json"
        self.write(marker, {**json.loads(marker.read_text()), "simulated": True})
        metrics = self.exported()
        self.assertIn("rackdyno_finding_info", metrics)
        self.assertEqual({labels.get("simulated") for samples in metrics.values()
                          for labels, _ in samples}, {"true"})


class Serve(MetricsCase):
    def serve(self, *args):
        self.env["TMPDIR"] = str(self.folder / "scratch")
        (self.folder / "scratch").mkdir(exist_ok=True)
        self.server = self.start("serve", "--port", 0, "--interval", "100ms", "--format", "json",
                                 *args)
        line = self.server.stdout.readline()
        self.assertTrue(line, line or self.server.stderr.read())
        self.url = json.loads(line)["url"]
        self.port = urllib.parse.urlsplit(self.url).port

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.addCleanup(connection.close)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        if response.status != 304:
            connection.close()
        return response

    def results(self):
        return by("benchmark", parse(self.get("/metrics").text).get("rackdyno_result", []))

    def stop(self, number=signal.SIGTERM):
        self.server.send_signal(number)
        errors = self.server.communicate(timeout=60)[1]
        self.assertEqual(self.server.returncode, 0, errors)
        self.assertEqual(list((self.folder / "scratch").iterdir()), [])
        return errors

    def test_requests(self):
        self.import_fleet()
        self.serve("--allow-host", "status.example.org")
        self.assertRegex(self.url, r"^http://127\.0\.0\.1:\d+/$")
        page = self.get("/")
        self.assertEqual((page.status, page.getheader("Content-Type")),
                         (200, "text/html; charset=utf-8"))
        again = self.get("/", **{"If-None-Match": page.getheader("ETag")})
        self.assertEqual((again.status, again.text), (304, ""))
        self.assertEqual(self.get("/", "HEAD").status, 200)
        self.assertEqual(by("target", self.checked(self.get("/metrics").text)["rackdyno_result"]),
                         FLEET)
        for host, status in {"localhost:8000": 200, "[::1]:1": 200, "Status.Example.org.": 200,
                             "other.example": 403, "localhost.example": 403, "": 403,
                             "127.0.0.1.example": 403, "localhost:1@other.example": 403}.items():
            self.assertEqual(self.get("/metrics", Host=host).status, status, host)
        self.assertEqual([self.get(path).status for path in ("/workspace.json", "/../results.db")],
                         [404, 404])
        self.assertEqual([self.get("/", verb).status for verb in ("POST", "DELETE")], [405, 405])
        self.assertIn("--port", self.rackdyno("serve", "--port", self.port, status=3).stderr)
        with socket.create_connection(("127.0.0.1", self.port)) as stalled:
            stalled.sendall(b"GET / HTT")
            self.assertEqual(self.get("/metrics").status, 200)
            self.assertEqual(self.stop(), "")

    def test_bad_usage(self):
        self.assertIn("no workspace", self.rackdyno("serve", status=2).stderr)
        self.write("rackdyno-data/workspace.json", {"format_version": 1, "id": "0"})
        for option, value in (("--listen", "127.0.0.1:web"), ("--listen", "[::1"),
                              ("--listen", ":80"), ("--allow-host", "http://a")):
            self.assertIn(option, self.rackdyno("serve", option, value, status=2).stderr)

    def test_it_follows_a_check_as_it_runs(self):
        self.write("rackdyno-data/workspace.json", {"format_version": 1, "id": "0"})
        self.serve()
        self.assertNotIn("rackdyno_findings", self.checked(self.get("/metrics").text))
        gate = self.folder / "gate"
        self.addCleanup(gate.touch)
        check = self.start("check", self.plan(
            scored("first", "echo score: 1"),
            scored("second", f"until [ -e {gate} ]; do sleep 0.05; done; echo score: 2")))

        def halfway():
            metrics = parse(self.get("/metrics").text)
            done = by("state", metrics.get("rackdyno_campaign_runs_done", []))
            return done == {"running": 1} and "rackdyno_result" in metrics and metrics

        self.assertEqual(by("state", wait_until(halfway)["rackdyno_campaign_runs"]), {"running": 2})
        gate.touch()
        self.assertEqual(check.wait(120), 0)
        wait_until(lambda: self.results() == {"first": 1, "second": 2})
        self.stop()

    def test_it_writes_nothing_waits_for_no_lock_and_hides_no_failure(self):
        self.import_fleet()
        data = self.folder / "rackdyno-data"
        (data / "results.db").unlink()

        def files():
            return {path: path.stat().st_mtime_ns for path in data.rglob("*")}

        with (data / "writer.lock").open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            before = files()
            self.serve()
            self.assertIn("memory", self.results())
            self.assertEqual(files(), before)
        (data / "results.db").write_text("damaged")
        wait_until(lambda: self.get("/metrics").status == 503)
        self.assertIn("rackdyno rebuild", self.get("/metrics").text)
        self.rackdyno("rebuild")
        wait_until(lambda: self.get("/").status == 200)
        self.assertIn("results.db", self.stop())

    @unittest.skipUnless(shutil.which("prometheus"), "Prometheus is not installed")
    def test_prometheus_scrapes_it(self):
        self.import_fleet()
        self.serve()
        self.write("prometheus/prometheus.yml", {"scrape_configs": [{
            "job_name": "rackdyno", "scrape_interval": "2s",
            "static_configs": [{"targets": [f"127.0.0.1:{self.port}"]}]}]})
        address = f"127.0.0.1:{meter_servers.free_port(socket.SOCK_STREAM)}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def ask(query):
            url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
            try:
                with opener.open(url, timeout=30) as response:
                    found = json.load(response)["data"]["result"]
            except urllib.error.URLError:
                return {}
            return {item["metric"]["target"]: float(item["value"][1]) for item in found}

        meter_servers.serve(["prometheus", "--config.file=prometheus.yml",
                             "--storage.tsdb.path=data", f"--web.listen-address={address}"],
                            self.folder / "prometheus", self.addCleanup,
                            lambda: ask("rackdyno_result"))
        self.assertEqual(ask("rackdyno_result"), FLEET)
        self.assertEqual(ask('rackdyno_verdict{verdict!="healthy"}'), {"slow": 1})
        self.assertAlmostEqual(ask("time() - rackdyno_result_timestamp_seconds")["n1"],
                               time.time() - MARCH_FIRST_S, delta=300)

    @unittest.skipUnless(CHROMIUM, "Chromium is not installed")
    def test_an_open_page_follows_new_results(self):
        self.import_fleet()
        self.serve()
        with Browser() as browser:
            browser.open(self.url)
            self.assertIn("slow", browser.text())
            self.assertIn("Live", browser.text("body"))
            self.assertNotIn("latecomer", browser.text())
            self.import_fleet("latecomer")

            def shows_it():
                try:
                    return "latecomer" in browser.text()
                except AssertionError:  # it is between two pages
                    return False

            wait_until(shows_it)
            self.assertEqual(set(browser.problems), {f"a request for {self.url}version"})
            self.stop()
            browser.wait_for("document.body.innerText.includes('Not live')")


if __name__ == "__main__":
    unittest.main()
