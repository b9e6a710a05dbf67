"""The governor's daemon, on a fake NVML, beside a mock engine and a real llama-server."""
import http.client
import json
import os
import re
import shutil
import signal
import socketserver
import subprocess
import threading
import time

import knobs
from llama import LlamaServer
from mock_engine import MockEngine
from support import RACKDYNO_NODE, ROOT, Case

DECODE = "UTIL=97 MEMORY_UTIL=80"


class GovernCase(Case):
    def cards(self, count=2, **more):
        self.act(DECODE)
        self.gpus = knobs.FakeGpus(self, count, SCRIPT=self.folder / "script",
                                   READS=self.folder / "reads", **more)

    def act(self, words):
        self.write("script.new", words).rename(self.folder / "script")

    def engine(self, **settings):
        engine = MockEngine(**settings)
        self.addCleanup(engine.close)
        return engine

    def govern(self, *args):
        words = [RACKDYNO_NODE, "govern", "--format", "json", "--metrics-file", "g.prom", *args]
        with (self.folder / "log").open("w") as log:
            child = subprocess.Popen([str(word) for word in words], cwd=self.folder, env=self.env,
                                     text=True, stdout=subprocess.PIPE, stderr=log)
        self.addCleanup(lambda: (child.kill(), child.communicate(),
                                 self.until(lambda: not knobs.guardians(self))))
        return child

    def stop(self, child, status=0):
        child.terminate()
        output = child.communicate(timeout=60)[0]
        self.assertEqual(child.returncode, status, self.log())
        self.assertEqual((self.gpus.locks(), knobs.journal(self)), ({}, {}))
        return json.loads(output)["engines"]

    def text(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def log(self):
        return self.text("log")

    def metric(self, name):
        found = re.search(rf"^rackdyno_govern_{name}\S* (\S+)$", self.text("g.prom"), re.M)
        return found and float(found[1])

    def until(self, condition):
        deadline_s = time.monotonic() + 40
        while not condition():
            self.assertLess(time.monotonic(), deadline_s, self.log())
            time.sleep(0.01)

    def until_logged(self, words):
        self.until(lambda: words in self.log())

    def until_locked(self, *indices):
        self.until(lambda: set(self.gpus.locks()) == {f"GPU-local-{index}" for index in indices})


class Control(GovernCase):
    def periods_to_raise(self, press):
        """How many periods began under the lock once the pressure was there."""
        self.until_locked(0, 1)
        press()
        start = len(self.text("reads").splitlines())
        self.until_locked()
        reads = [line.split() for line in self.text("reads").splitlines()[start:]]
        return sum(gpu == "0" and lock != "0" for gpu, lock in reads)

    def test_it_lowers_in_decode_raises_under_pressure_and_restores_after_kill_9(self):
        self.cards(3)
        engine = self.engine()
        child = self.govern("--gpu", 0, "--gpu", "GPU-local-1", "--mode", "predictive",
                            "--engine-metrics", engine.url)
        self.until_locked(0, 1)
        self.assertLess(self.gpus.card(0).clock_mhz, 1410)
        self.until(lambda: self.gpus.card(0).lock_mhz == self.gpus.card(1).lock_mhz > 0)
        # On a busy machine the mock itself can answer late, so it gets further chances.
        periods = []
        while len(periods) < 5 and min(periods, default=3) > 2:
            periods.append(self.periods_to_raise(
                lambda: engine.set(metrics={"num_requests_waiting": 20})))
            self.until_logged("GPUs 0,1: default (reason latency-pressure")
            engine.set(metrics={})
        self.assertLessEqual(min(periods), 2, periods)
        self.assertLessEqual(self.periods_to_raise(lambda: self.act(DECODE + " THROTTLE=0,64")), 1)
        self.act(DECODE)
        self.until_locked(0, 1)
        child.kill()
        knobs.wait_restored(self)
        self.assertEqual((self.gpus.locks(), self.gpus.history(2)), ({}, []))

    def test_engines_are_apart_and_a_stalled_loop_loses_its_lock(self):
        self.cards(3)
        first, second = self.engine(), self.engine()
        child = self.govern("--engine", f"0,1={first.url}/metrics", "--engine", f"2={second.url}")
        self.until_locked(0, 1, 2)
        self.act(DECODE + " STALL=0,1,0")
        self.until_locked(2)
        self.until_logged("GPUs 0,1: the control loop has stalled")
        self.act(DECODE)
        second.set(metrics_status=0)
        self.until_locked(0, 1)
        self.until_logged("GPU 2: default (reason metrics-lost")
        one, two = self.stop(child)
        self.assertEqual((one["uuids"], one["kind"]), (["GPU-local-0", "GPU-local-1"], "vllm"))
        self.assertGreater(one["lease_lapses"], 0)
        self.assertGreater(two["failed_scrapes"], 0)
        self.assertIn("timed out", self.log())

    def test_gpm_shows_compute_that_the_utilisation_hides(self):
        self.cards(GPM=0)
        self.act(DECODE + " SM_ACTIVE=95 TENSOR_ACTIVE=70")
        child = self.govern("--engine", 0, "--engine", 1)
        self.until_logged("GPU 0: default (reason compute-bound")
        self.until_locked(1)
        self.until(lambda: self.metric("lock_hertz"))
        self.assertEqual(self.metric("lock_hertz"), 1e6 * self.gpus.card(1).lock_mhz)
        page = self.text("g.prom")
        self.assertEqual([engine["gpm"] for engine in self.stop(child)], [True, False])
        self.assertEqual((self.gpus.history(0), self.metric("up")), ([], 0))
        self.assertIn('decision{gpus="0",reason="compute-bound",regime="compute-bound"} 1', page)
        if not shutil.which("promtool"):
            self.skipTest("no promtool to check the metrics with")
        self.rackdyno("check", "metrics", program="promtool", input=page)

    def test_observing_sets_nothing(self):
        self.cards()
        child = self.govern("--observe")
        self.until(lambda: re.search(r"would be \d+ MHz \(reason memory-bound", self.log()))
        engine, = self.stop(child)
        self.assertGreater(engine["locked_s"], 0)
        self.assertAlmostEqual(engine["mean_clock_mhz"], 1410)
        self.assertAlmostEqual(engine["mean_power_w"], 500)
        self.assertIsNone(engine["scrapes"])
        self.assertEqual(self.gpus.history(0) + self.gpus.history(1), [])
        self.assertFalse((self.sysroot / "run").exists())

    def test_the_host_program_governs_too(self):
        self.cards()
        engine, = self.answer("govern", "--observe", "--duration", "200ms")["engines"]
        self.assertEqual(engine["uuids"], ["GPU-local-0", "GPU-local-1"])


class Faults(GovernCase):
    def test_start_up_undoes_what_a_killed_predecessor_left(self):
        self.cards()
        child = self.govern()
        self.until_locked(0, 1)
        self.assertIn("govern", self.rackdyno("govern", "--gpu", 1, status=3).stderr)
        self.until_locked(0, 1)
        guardian, = knobs.guardians(self)
        os.kill(guardian, signal.SIGSTOP)
        child.kill()
        child.wait()
        os.kill(guardian, signal.SIGKILL)
        self.assertEqual(len(self.gpus.locks()), 2)
        done = self.rackdyno("govern", "--gpu", 0, "--duration", "100ms")
        self.assertIn("restored gpu-clock of GPU-local-1", done.stderr)
        self.assertIn("GPU 0: locked for 0 % of", done.stdout)
        self.assertEqual((self.gpus.locks(), knobs.journal(self)), ({}, {}))

    def test_it_restores_and_ends_when_its_guardian_dies(self):
        self.cards()
        child = self.govern()
        self.until_locked(0, 1)
        os.kill(knobs.guardians(self)[0], signal.SIGKILL)
        child.wait(timeout=60)
        self.assertIn("rackdyno-knob has ended", self.stop(child, status=3)[0]["failure"])

    def test_a_suspended_governor_or_guardian_keeps_no_lock(self):
        self.cards()
        child = self.govern()
        self.until_locked(0, 1)
        child.send_signal(signal.SIGSTOP)
        self.until_locked()
        child.send_signal(signal.SIGCONT)
        self.until_locked(0, 1)
        os.kill(knobs.guardians(self)[0], signal.SIGSTOP)
        self.act(DECODE + " THROTTLE=64")
        self.until_locked()
        self.assertIsNone(self.stop(child)[0]["failure"])

    def test_a_clock_that_could_not_be_restored_is_tried_again(self):
        self.cards(FAIL_SET_FILE=self.folder / "fail")
        self.act(DECODE + " THROTTLE=0,64")
        child = self.govern("--engine", 0, "--engine", 1)
        self.until_locked(0)
        fail = self.write("fail", "")
        self.act(DECODE + " THROTTLE=64")
        self.until_logged("error: GPU 0: cannot restore")
        self.until(lambda: self.metric("up") == 0)
        self.assertEqual(list(self.gpus.locks()), ["GPU-local-0"])
        fail.unlink()
        self.until_logged("GPU 0: the default clock is back")
        self.stop(child, status=3)

    def test_a_change_that_hangs_is_not_told_as_a_restored_clock(self):
        self.cards(1, HANG_SET=0)
        self.env["RACKDYNO_GPU_TIMEOUT"] = "2s"
        child = self.govern()
        self.until_logged("has stalled on a change of clock")
        child.kill()
        for guardian in knobs.guardians(self):
            os.kill(guardian, signal.SIGKILL)

    def test_a_gpu_that_refuses_takes_its_engine_back_and_no_other(self):
        self.cards(3, DENY_SET=1)
        child = self.govern("--engine", "0,1", "--engine", 2)
        self.until_logged("error: GPUs 0,1: cannot set gpu-clock of GPU 1")
        self.until_locked(2)
        one, two = self.stop(child, status=3)
        self.assertIn("permission denied", one["failure"])
        self.assertIsNone(two["failure"])

    def test_a_passing_failure_is_tried_again_and_the_site_s_lock_comes_back(self):
        self.cards(1, FAIL_SET=1)
        child = self.govern("--restore-clock", 1395)
        self.until(lambda: 0 < self.gpus.locks().get("GPU-local-0", 0) < 1395)
        child.terminate()
        engine, = json.loads(child.communicate(timeout=60)[0])["engines"]
        self.assertEqual((engine["failed_changes"], engine["failure"]), (1, None))
        self.assertEqual(self.gpus.locks(), {"GPU-local-0": 1395})

    def test_bad_input_is_explained_and_changes_nothing(self):
        self.cards(3, MIG=2)
        profile = self.write("p.json", {
            "card": "NVIDIA H100", "power_limit_w": 400, "clocks_mhz": [705, 1410],
            "points": [{"phase": "decode", "concurrency": 1, "tokens_per_s": 100}]})
        self.write("key", "two words\n")
        for args, words in (
                ([], "GPU 2 is partitioned (MIG)"),
                (["--gpu", 0, "--mode", "predictive"], "--engine-metrics"),
                (["--engine", "0,1", "--engine", 1], "two engines"),
                (["--engine", 0, "--gpu", 1], "--engine GPUS=URL"),
                (["--engine", "http://127.0.0.1/metrics"], "index or UUID"),
                (["--gpu", ","], "index or UUID"),
                (["--gpu", 0, "--engine-metrics", "127.0.0.1"], "http"),
                (["--gpu", 0, "--profile", profile], "made on 'NVIDIA H100'"),
                (["--gpu", 0, "--api-key-file", "key"], "does not hold a key"),
                (["--gpu", 0, "--api-key-file", "sk-secret"], "file: the file does not exist\n"),
                (["--gpu", 0, "--metrics-file", "absent/g.prom"], "--metrics-file")):
            with self.subTest(args):
                self.assertIn(words, self.rackdyno("govern", *args, status=2).stderr)
        self.assertEqual((self.gpus.history(0), knobs.journal(self)), ([], {}))

    def test_the_unit_is_valid_and_its_command_runs(self):
        self.cards()
        unit = (ROOT / "packaging/rackdyno-govern.service").read_text()
        unit = unit.replace("/usr/local/bin", str(RACKDYNO_NODE.parent))
        command = re.search(r"^ExecStart=(.*) \$OPTIONS$", unit, re.M)[1]
        program, *args = command.replace("%t/rackdyno-govern", str(self.folder)).split()
        self.rackdyno(*args, "--duration", "100ms", program=program)
        self.assertIn("rackdyno_govern_up", self.text("govern.prom"))
        if not shutil.which("systemd-analyze"):
            self.skipTest("no systemd-analyze")
        done = self.rackdyno("verify", self.write("g.service", unit), program="systemd-analyze")
        self.assertNotIn("g.service", done.stderr)


class Pages(GovernCase):
    PAGE = b"tgi_queue_size 73\n"
    OK = b"HTTP/1.1 200 OK\r\n"
    GOOD = {
        "length": OK + b"content-length: 18\r\n\r\n" + PAGE,
        "chunks": OK + b"Transfer-Encoding: chunked\r\n\r\n10;a=b\r\n%b\r\n2\r\n%b\r\n"
                       b"0\r\nTrailer: 1\r\n\r\n" % (PAGE[:16], PAGE[16:]),
        "unsized": b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
        "moved": b"HTTP/1.1 307 Moved\r\nLocation: /length\r\nContent-Length: 0\r\n\r\n",
    }
    BAD = {
        "short": (OK + b"Content-Length: 18\r\n\r\n" + PAGE[:16], "before the reply's end"),
        "cut": (GOOD["chunks"][:-24], "before the reply's end"),
        "binary": (OK + b"\r\ntgi_queue_size 0\0" + PAGE, "not plain text"),
        "other": (b"SSH-2.0\r\n", "not HTTP"),
        "huge": (OK + b"\r\n" + b"#" * 9 * 2**20, "is over"),
        "off": (b"HTTP/1.1 501 No\r\nContent-Length: 0\r\n\r\n", "--enable-metrics"),
    }

    def test_a_page_is_read_whole_or_not_at_all(self):
        replies = {**self.GOOD, **{name: reply for name, (reply, _) in self.BAD.items()}}

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                try:
                    self.request.sendall(replies[self.request.recv(4096).split()[1][1:].decode()])
                except (OSError, IndexError):
                    pass

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.addCleanup(lambda: (server.shutdown(), server.server_close()))
        self.cards(len(replies))
        url = f"http://localhost:{server.server_address[1]}"
        child = self.govern("--observe", "--scrape-interval", "200ms",
                            *(f"--engine={gpu}={url}/{name}" for gpu, name in enumerate(replies)))
        for gpu in range(len(self.GOOD)):
            self.until(lambda: self.metric(f'waiting_requests{{gpus="{gpu}"') == 73)
        for gpu, (_, words) in enumerate(self.BAD.values(), len(self.GOOD)):
            self.until(lambda: re.search(f"warning: GPU {gpu}: .*(\nhint: .*)?{words}", self.log()))
        self.assertEqual([engine["kind"] for engine in self.stop(child)],
                         ["tgi"] * len(self.GOOD) + [None] * len(self.BAD))
        self.assertNotRegex(self.log(), "warning: GPU [0-2]: .*hung up")


class RealEngine(GovernCase):
    def test_it_follows_the_queue_of_llama_server(self):
        self.cards(1)
        key = self.write("key", "sesame\r\n")
        with LlamaServer(self.folder, "--api-key", "sesame", slots=1) as server:
            child = self.govern("--engine-metrics", server.url, "--api-key-file", key)
            self.until_logged("reading the metrics of llama.cpp")
            self.until_locked(0)
            self.until(lambda: self.metric("running_requests") == 0)
            # One request for many prompts fills the only slot, and queues the rest.
            client = http.client.HTTPConnection("127.0.0.1", server.port)
            self.addCleanup(client.close)
            body = {"prompt": ["a b c"] * 400, "n_predict": 900, "ignore_eos": True}
            client.request("POST", "/completion", json.dumps(body),
                           {"Authorization": "Bearer sesame"})
            self.until_logged("default (reason latency-pressure")
            self.until(lambda: self.metric("waiting_requests") and self.metric("running_requests"))
            self.assertLess(self.metric("waiting_requests"), 400)
            self.assertEqual(self.gpus.locks(), {})
        self.until_logged("metrics-lost")
        self.assertEqual(self.stop(child)[0]["kind"], "llama.cpp")
        self.assertNotIn("sesame", self.log())
