"""`load` against a mock engine, and against a real llama-server."""
import csv
import ctypes
import json
import os
import resource
import signal
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path

import mock_engine
from llama import MODEL_NAME, LlamaServer
from mock_engine import MockEngine
from redfish_mock import make_certificate
from support import FAKE_NVML, RACKDYNO, Case

KEY = "sk-Zq81mW0pLx5TtR7v"
PROBES = 2  # the small requests that come before the first step
IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20
# Limits that no busy machine misses.
BRIEF = {"duration": "200ms", "warm_up": "0s", "prompt_tokens": 20, "output_tokens": 4,
         "ttft": "60s", "tpot": "60s"}

TWO_MACHINES = """set -e
python=$1 engine=$2
shift 2
mkfifo ready
unshare --net sh -c 'echo > ready; exec sleep 600' &
peer=$!
read -r _ < ready
ip link set lo up
ip link add near type veth peer name far netns $peer
ip address add 192.0.2.1/24 dev near
ip link set near up
nsenter -t $peer -n sh -c 'ip address add 192.0.2.2/24 dev far && ip link set far up'
mkfifo near far
"$python" "$engine" --host 192.0.2.1 > near &
nsenter -t $peer -n "$python" "$engine" --host 192.0.2.2 > far &
for end in near far; do
    read -r url < $end
    "$@" "$url" > $end.json || test $? = 3
done
"""


def flags(**options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in {**BRIEF, **options}.items()]


def curl_version():
    describe = ctypes.CDLL("libcurl.so.4").curl_version
    describe.restype = ctypes.c_char_p
    return tuple(map(int, describe().removeprefix(b"libcurl/").split(b".")[:2]))


class LoadCase(Case):
    def engine(self, **settings):
        engine = MockEngine(**settings)
        self.addCleanup(engine.close)
        return engine

    def load(self, url, *args, status=None, **options):
        """Without a `status`, the steps must run, and end in 0 only if they show a capacity."""
        done = self.rackdyno("load", url, "--format=json", *args, *flags(**options),
                             status=status or (0, 3))
        answer = json.loads(done.stdout)
        if not status:
            self.assertNotIn("error:", done.stderr)
            self.assertEqual(done.returncode, 0 if answer["capacity"] else 3)
        return answer

    def step(self, url, *args, **options):
        return self.load(url, *args, **options)["steps"][0]

    def refusal(self, url, *args, status=2):
        return self.rackdyno("load", url, *flags(), *args, status=status).stderr

    def trace(self, count, gap_s=0.002, tokens=lambda _: (20, 4)):
        """Options that replay exactly these requests once."""
        rows = [(i * gap_s, *tokens(i)) for i in range(count)] + [(3600, 1, 1)]
        lines = ["arrival_s,prompt_tokens,output_tokens", *("%.4f,%d,%d" % row for row in rows)]
        return {"trace": self.write("trace.csv", "\n".join(lines)),
                "duration": f"{round(1000 * count * gap_s)}ms"}

    def wait_for(self, condition):
        deadline_s = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline_s)
            time.sleep(0.005)


class Patterns(LoadCase):
    def test_a_ladder_keeps_so_many_open_and_no_prompt_is_seen_twice(self):
        engine = self.engine(ttft_s=0.1, tokens_per_word=2)
        answer = self.load(engine.url + "/v1/", concurrency="8,2", prompt_tokens=60,
                           duration="400ms")
        self.assertEqual([step["level"] for step in answer["steps"]], [2, 8])
        self.assertEqual([step["mean_prompt_tokens"] for step in answer["steps"]], [60, 60])
        self.assertGreaterEqual(engine.most_running, 8)
        self.assertIsNone(answer["capacity"])
        second = self.engine(ttft_s=0.1)
        self.load(second.url, concurrency=3, prompt_tokens=60)
        self.assertEqual(second.most_running, 3)
        starts = [tuple(sent["prompt"].split()[:8]) for sent in engine.requests + second.requests]
        self.assertEqual(len(set(starts)), len(starts))

    def test_the_seed_fixes_the_random_arrivals(self):
        url = self.engine().url
        counts = [self.step(url, rate=200, seed=seed)["requests"] for seed in (1, 1, 2)]
        self.assertEqual(counts[0], counts[1])
        self.assertNotEqual(counts[0], counts[2])
        self.assertAlmostEqual(counts[0], 40, delta=19)

    def test_a_replay_sends_the_lengths_and_counts_tokens_rather_than_chunks(self):
        engine = self.engine(tokens_per_chunk=10, tpot_s=0.02, ttft_s=0.05)
        answer = self.load(engine.url, api="chat", **self.trace(10, tokens=lambda i: (10 + i, 41)))
        sent = engine.requests[PROBES:]
        self.assertEqual(sorted(len(request["messages"][0]["content"].split()) for request in sent),
                         list(range(10, 20)))
        step = answer["steps"][0]
        self.assertEqual((step["requests"], step["mean_output_tokens"]), (10, 41))
        self.assertGreaterEqual(step["ttft"]["p50_s"], 0.05)
        self.assertTrue(0.005 < step["tpot"]["p50_s"] < 0.1, step["tpot"])
        self.assertIn("only the first", answer["notes"][0])

    def test_tokens_without_text_take_their_time_too(self):
        """Only the first two of 41 have text, which would make it 20 ms over 40."""
        step = self.step(self.engine(most_text_tokens=2, tpot_s=0.02).url,
                         **self.trace(10, 0.03, tokens=lambda _: (20, 41)))
        self.assertGreater(step["tpot"]["p50_s"], 0.005)

    def test_a_queue_does_not_hold_back_requests(self):
        """Twenty come within 40 ms and take 40 ms each, so the tenth waits for nine."""
        engine = self.engine(slots=1, ttft_s=0.04, tpot_s=0)
        step = self.step(engine.url, **self.trace(20))
        self.assertEqual(step["requests"], 20)
        self.assertGreater(step["ttft"]["p50_s"], 0.35)
        self.assertGreater(step["ttft"]["p90_s"], 0.67)

    def test_a_stalled_client_counts_its_delay_and_gives_no_verdict(self):
        engine = self.engine()
        child = self.start("load", engine.url, "--format=json",
                           *flags(ttft="1s", **self.trace(100, 0.01)))
        self.wait_for(lambda: len(engine.requests) > PROBES)
        child.send_signal(signal.SIGSTOP)
        time.sleep(1)
        child.send_signal(signal.SIGCONT)
        step = json.loads(child.communicate(timeout=60)[0])["steps"][0]
        self.assertEqual((step["requests"], step["client_bound"], step["verdict"]),
                         (100, True, "unknown"))
        self.assertGreater(step["ttft"]["p90_s"], 0.5)

    def test_capacity_is_the_last_step_before_the_limits_are_missed(self):
        """Only the faster replay reaches the requests with several tokens, which are slow."""
        engine = self.engine(tpot_s=0.2)
        options = self.trace(200, tokens=lambda i: (20, 1 if i < 100 else 3))
        options.update(duration="200ms", speed="1,2", tpot="1ms")
        answer = self.load(engine.url, **options)
        self.assertEqual([(step["verdict"], step["late"] > 90) for step in answer["steps"]],
                         [("within", False), ("beyond", True)])
        self.assertEqual((answer["capacity"]["level"], answer["capacity"]["beyond_level"]), (1, 2))
        text = self.rackdyno("load", engine.url, *flags(**{**options, "speed": 2}), status=1).stdout
        self.assertIn("Capacity: unknown, since the lowest step was already beyond", text)

    def test_more_streams_than_the_usual_limit_on_files(self):
        def limit(hard):
            return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
        words = ("load", self.engine(ttft_s=0.3).url, "--format=csv", *flags(concurrency=100))
        done = self.rackdyno(*words, preexec_fn=limit(512), status=(0, 3))
        row, = csv.DictReader(done.stdout.splitlines())
        self.assertEqual((row["requests"], row["failed"], row["energy_j"]), ("100", "0", ""))
        self.assertGreaterEqual(float(row["ttft_p99_s"]), 0.3)
        self.assertIn("ulimit", self.rackdyno(*words, preexec_fn=limit(200), status=2).stderr)


class Failures(LoadCase):
    def test_each_kind_is_counted_with_its_cause_and_without_the_key(self):
        engine = self.engine(api_key=KEY,
                             faults=["", "", "refuse", "cut", "short", "error", "hang"])
        done = self.rackdyno("load", engine.url, "--format=json", status=1, *flags(
            api_key_file=self.write("key", f"\ufeff{KEY}\r\n"), request_timeout="2s",
            **self.trace(14)))
        step = json.loads(done.stdout)["steps"][0]
        self.assertEqual((step["requests"], step["failed"], step["late"]), (14, 10, 10))
        self.assertEqual({(found["cause"].split(":")[0], found["requests"])
                          for found in step["failures"]},
                         {(cause, 2) for cause in (
                             "HTTP 500", "the connection broke", "error in the stream",
                             "the stream ended before the answer did", "timed out after 2s")})
        self.assertIsNone(step["ttft"]["p50_s"])
        self.assertIn("out of memory Bearer [key]", done.stderr)
        self.assertNotIn(KEY[:8], done.stdout + done.stderr)

    def test_a_kept_connection_that_the_server_has_closed_is_no_failure(self):
        """llama-server closes each after a stream, at times just as the next request is sent."""
        engine = self.engine(keep_alive=False, ttft_s=0, tpot_s=0)
        step = self.step(engine.url, **self.trace(20, 0.02))
        self.assertEqual((step["requests"], step["failures"]), (20, []))
        self.assertEqual(len(engine.requests), PROBES + 20)

    def test_a_server_that_answers_nothing_ends_the_ladder(self):
        engine = self.engine(faults=["", ""] + ["refuse"] * 1000)
        step, = self.load(engine.url, concurrency="2,4", status=3)["steps"]
        self.assertIn(step["failed"], range(2, 5))

    def test_an_interrupt_gives_what_was_measured(self):
        engine = self.engine()
        child = self.start("load", engine.url, "--format=json",
                           *flags(concurrency="2,4", duration="1h"))
        self.wait_for(lambda: len(engine.requests) > 10)
        child.send_signal(signal.SIGINT)
        step, = json.loads(child.communicate(timeout=60)[0])["steps"]
        self.assertEqual((child.returncode, step["interrupted"], step["failed"]), (3, True, 0))
        self.assertGreaterEqual(step["requests"], 7)
        self.assertLess(step["window_s"], 120)

    def test_a_server_without_the_extensions_is_measured_with_warnings(self):
        engine = self.engine(strict=True, usage=False, most_output_tokens=2)
        step = self.step(engine.url, concurrency=1)
        self.assertEqual((step["mean_output_tokens"], step["mean_prompt_tokens"]), (2, None))
        self.assertRegex(" ".join(step["warnings"]), "estimates.*only 50 % of the tokens")

    def test_a_server_that_cannot_be_used_is_explained(self):
        engine = self.engine(models=["a", "b"])
        self.assertRegex(self.refusal(engine.url), "2 models: a, b\n.*--model")
        self.assertIn("c does not exist", self.refusal(engine.url, "--model=c"))
        engine.set(loading_s=1e9)
        self.assertIn("Loading model", self.refusal(engine.url, status=3))
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = "http://127.0.0.1:%d" % closed.getsockname()[1]
            self.assertIn("the server is up", self.refusal(url, status=3))

    def test_bad_options_send_nothing(self):
        engine = self.engine()
        burst = self.write("burst.csv", "arrival_s,prompt_tokens,output_tokens\n0,1,1\n0,1,1\n")
        for words, cause in ((["--rate=1", "--concurrency=1"], "only one of"),
                             (["--concurrency=1.5"], "whole number"), (["--rate=0"], "above 0"),
                             (["--rate=2,2"], "twice"), (["--speed=2"], "--trace"),
                             (["--trace", burst], "too close together")):
            self.assertIn(cause, self.refusal(engine.url, *words))
        self.assertIn("--api chat", self.refusal(engine.url + "/v1/chat/completions"))
        self.assertEqual(engine.requests, [])


class Keys(LoadCase):
    def test_no_message_holds_one(self):
        engine = self.engine(api_key="another")
        for url, words, status in (
                (engine.url, ["--api-key-file", self.write("key", KEY)], 3),
                (engine.url, ["--api-key-file", KEY], 2),
                (engine.url, ["--api-key-file", self.write("two", f"{KEY}\nX-More: 1")], 2),
                (f"{engine.url}/?key={KEY}", [], 2),
                (engine.url.replace("//", f"//me:{KEY}@"), [], 2)):
            message = self.refusal(url, *words, status=status)
            self.assertIn("--api-key-file", message)
            self.assertNotIn(KEY[:8], message)

    def test_plain_http_needs_loopback_or_consent(self):
        """127.1 reaches the mock, but is not one of the spellings that are trusted."""
        engine = self.engine(api_key=KEY)
        url, key = f"http://127.1:{engine.port}", self.write("key", KEY)
        self.assertIn("--key-over-http", self.refusal(url, "--api-key-file", key))
        self.assertEqual(engine.requests, [])
        self.assertEqual(self.step(url, "--key-over-http", api_key_file=key, rate=50)["failed"], 0)

    def test_https_is_verified_and_no_proxy_sees_the_key(self):
        certificate, secret = make_certificate(self.folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, secret)
        engine, key = self.engine(tls=context, api_key=KEY), self.write("key", KEY)
        self.env.update(https_proxy=self.engine().url, no_proxy="", NO_PROXY="")
        self.assertIn("--ca-file", self.refusal(engine.url, "--api-key-file", key))
        step = self.step(engine.url, api_key_file=key, ca_file=certificate, concurrency=3)
        self.assertEqual((step["failed"], step["mean_output_tokens"]), (0, 4))

    def test_the_systems_authorities_are_all_trusted_and_not_read_for_each_connection(self):
        certificate, secret = make_certificate(self.folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, secret)
        url = self.engine(tls=context).url
        bundle = self.write("certs/ca-certificates.crt", certificate.read_text())
        inside = ("--mount", "--map-root-user", "sh", "-c",
                  'mount --bind "$0" /etc/ssl/certs && exec "$@"', bundle.parent)
        if not Path("/etc/debian_version").exists() or subprocess.run(
                ["unshare", *inside, "true"], capture_output=True, check=False).returncode:
            self.skipTest("needs Debian's libcurl, and a mount namespace")

        def failed():
            done = self.rackdyno(*inside, RACKDYNO, "load", "--format=json", *flags(concurrency=20),
                                 url, program="unshare", status=(0, 3))
            return json.loads(done.stdout)["steps"][0]["failed"]

        libc = ctypes.CDLL(None)
        with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
            libc.inotify_add_watch(events.fileno(), bytes(bundle), IN_OPEN | IN_CLOSE_NOWRITE)
            self.assertEqual(failed(), 0)
            # Once for the list of models, each probe and the step. An event has 16 bytes.
            if curl_version() >= (7, 87):
                self.assertEqual(len(events.read()) / 16 / 2, 1 + PROBES + 1)

        bundle.rename(bundle.with_name("site.pem"))
        self.rackdyno("rehash", bundle.parent, program="openssl")
        self.rackdyno("req", "-x509", "-key", secret, "-subj", "/CN=other", "-out", bundle,
                      program="openssl")
        self.assertEqual(failed(), 0)


class Energy(LoadCase):
    def test_tokens_per_joule_are_of_the_window_and_the_chosen_gpu(self):
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="2", FAKE_NVML_WATTS="100,300")
        url = self.engine().url
        step = self.step(url, gpu="1,1", concurrency=4, warm_up="500ms", duration="1s")
        self.assertAlmostEqual(step["energy_j"], 300, delta=60)
        self.assertAlmostEqual(step["output_tokens_per_j"] * step["energy_j"],
                               step["output_tokens_per_s"])
        step = self.step(url, "--no-energy", concurrency=1)
        self.assertEqual((step["output_tokens_per_j"], step["energy_reason"]),
                         (None, "energy was not asked for"))

    def test_a_server_on_another_machine_gets_none_of_this_ones_energy(self):
        """Each end has a network namespace. The client's own address counts as this machine."""
        script = self.write("two-machines", TWO_MACHINES)
        inside = ("--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--map-root-user")
        if subprocess.run(["unshare", *inside, "ip", "link", "add", "type", "veth"],
                          capture_output=True, check=False).returncode:
            self.skipTest("network namespaces cannot be made here")
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="1", FAKE_NVML_WATTS="100")
        self.rackdyno(*inside, "sh", script, sys.executable, mock_engine.__file__, RACKDYNO, "load",
                      "--format=json", *flags(concurrency=1, gpu=0, duration="500ms"),
                      program="unshare", status=(0, 3))
        near, far = (json.loads((self.folder / f"{name}.json").read_text())["steps"][0]
                     for name in ("near", "far"))
        self.assertGreater(near["energy_j"], 0)
        self.assertEqual((far["failed"], far["mean_output_tokens"]), (0, 4))
        self.assertEqual((far["energy_j"], far["output_tokens_per_j"]), (None, None))
        self.assertIn("another machine", far["energy_reason"])


class Llama(LoadCase):
    def test_the_counts_agree_with_the_real_servers_own(self):
        with LlamaServer(self.folder) as server:
            answer = self.load(server.url, **self.trace(12, tokens=lambda i: (201, 5 + i)))
            step, counted = answer["steps"][0], server.metrics()
            self.assertEqual((answer["model"], step["requests"], step["failed"]),
                             (MODEL_NAME, 12, 0))
            self.assertEqual(step["mean_output_tokens"], 10.5)
            self.assertEqual(counted["tokens_predicted_total"], 12 * 10.5 + 2 * PROBES)
            self.assertAlmostEqual(step["mean_prompt_tokens"], 201, delta=3)
            # It counts only what its prefix cache did not have. A word of a probe has five tokens.
            self.assertGreater(counted["prompt_tokens_total"], 0.95 * (12 * 201 + 80 * 5))

            step = self.step(server.url, api="chat", concurrency=2, prompt_tokens=300)
            self.assertEqual((step["failed"], step["mean_output_tokens"]), (0, 4))
            self.assertAlmostEqual(step["mean_prompt_tokens"], 300, delta=3)

            step = self.step(server.url, concurrency=1, prompt_tokens=5000, status=3)
            self.assertRegex(step["failures"][0]["cause"], "HTTP 400.*context")
