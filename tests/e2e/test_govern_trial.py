"""govern trial and govern characterise, with the real daemon, a fake NVML and a mock engine."""
import json
import os
import shlex
import signal
import socket
import sys
import time
import unittest
from pathlib import Path

import knobs
from mock_engine import MockEngine
from support import Case

ENGINE = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("mock_engine.py"))])
CLOCKS = (600, 900, 1100, 1200, 1300, 1400)
LOAD = ("--rate", 200, "--prompt-tokens", 8, "--output-tokens", 3, "--ttft", "30s", "--tpot", "5s")
# Runs this short are noisy on a busy machine. The margins themselves have unit tests.
WIDE = ("--max-slowdown", 100, "--max-late", 5)


class TrialCase(Case):
    def setUp(self):
        super().setUp()
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        if self.port == getattr(getattr(self, "gain", None), "port", 0):  # free between engines
            self.port += 2
        self.url = f"http://127.0.0.1:{self.port}"
        self.engine = f"echo $$ >>starts; exec {ENGINE} --port {self.port}"
        self.cards(lambda clock: 400 if clock == 1400 else 40 + clock / 100)

    def cards(self, power_w, **more):
        rows = "".join(f"{clock},{power_w(clock)},1\n" for clock in CLOCKS)
        self.gpus = knobs.FakeGpus(self, 2, self.write("card.csv", rows), MEMORY_UTIL=90, **more)

    def words(self, *more, start=None):
        return ("govern", "trial", "--start", start or self.engine, "--ready", self.url + "/health",
                "--gpu", 1, *LOAD, *more)

    def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def saved(self):
        paths = list(self.folder.glob("rackdyno-data/trials/*/trial.json"))
        return json.loads(paths[0].read_text()) if paths else {"runs": []}

    def starts(self):
        return len((self.folder / "starts").read_text().split())

    def listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def assert_left_clean(self):
        self.assertFalse(self.listening())
        self.assertEqual(self.gpus.locks(), {})
        self.assertEqual(knobs.journal(self), {})


class Gain(TrialCase):
    """Its trial mostly waits, so it runs beside the other tests."""

    def begin(self):
        self.setUp()
        # The warm-up outlasts the governor's wait before its first change, on a busy machine too.
        self.gain_words = self.words("--rounds", 2, "--fixed-clock", 900, "--warm-up", "3s",
                                     "--duration", "400ms", *WIDE)
        self.child = self.start(*self.gain_words, "--format", "json")

    def check(self):
        output, errors = self.child.communicate(timeout=120)
        self.assertEqual(self.child.returncode, 0, output[-4000:] + errors)
        answer = json.loads(output)
        self.assertEqual((answer["verdict"], self.starts()), ("gain", 6))
        default, fixed, governor = answer["arms"]
        self.assertAlmostEqual(default["mean_power_w"]["mean"], 400, delta=40)
        self.assertAlmostEqual(fixed["saving_pct"]["mean"], 100 * (1 - 49 / 400), delta=5)
        self.assertAlmostEqual(governor["saving_pct"]["mean"], 87, delta=10)
        self.assertGreater(answer["runs"][-1]["governor"]["engines"][0]["locked_s"], 0)
        self.assertEqual(self.gpus.history(0), [])
        self.assert_left_clean()

        again = self.rackdyno(*self.gain_words, "--resume")
        self.assertIn("Governor (standard): gain: it saves", again.stdout)
        self.assertEqual(self.starts(), 6)


class Trial(TrialCase):
    @classmethod
    def setUpClass(cls):
        cls.gain = Gain()
        cls.addClassCleanup(cls.gain.doCleanups)
        cls.gain.begin()

    def test_the_gain_is_found(self):  # by its name, it comes last
        self.gain.check()

    def test_no_gain_is_found_across_an_interrupt(self):
        self.cards(lambda clock: {900: 200, 600: 390}.get(clock, 400))
        words = self.words("--stop", "kill $(cat pid); echo >>stops", "--rounds", 3,
                           "--clocks", "600,900", "--mode", "predictive", "--warm-up", "50ms",
                           "--duration", "250ms", "--min-saving", 90, *WIDE,
                           start=f"({self.engine} --metrics-status 404 --models $(cat models)) & "
                                 "echo $! >pid")
        self.write("models", '["mock"]')
        child = self.start(*words)
        self.until(lambda: len(self.saved()["runs"]) >= 6)
        child.send_signal(signal.SIGTERM)
        self.assertIn("--resume", child.communicate(timeout=60)[0])
        self.assertEqual((child.returncode, self.saved()["status"]), (3, "interrupted"))
        self.assert_left_clean()
        before = [run for run in self.saved()["runs"] if run["status"] == "ok"]

        other = self.rackdyno(*words, "--resume", "--seed", 2, status=2)
        self.assertIn('differs in "seed"', other.stderr)
        self.write("models", '["smaller"]')
        other = self.rackdyno(*words, "--resume", status=2)
        self.assertIn("now serves 'smaller', and earlier runs had 'mock'", other.stderr)
        self.write("models", '["mock"]')
        done = self.rackdyno(*words, "--resume", status=1)
        self.assertIn("arm failed in round", done.stderr)
        self.assertIn("Governor (predictive): no gain: it saves less than", done.stdout)
        self.assertIn("Fixed clock (900 MHz): no gain", done.stdout)
        self.assertIn("Keep the default clocks", done.stdout)
        self.assertIn("the governor never lowered the clock", done.stderr)
        runs = [run for run in self.saved()["runs"] if run["status"] == "ok"]
        self.assertEqual(runs[:len(before)], before)
        self.assertEqual("".join(run["arm"][0] for run in runs), "dff" "gdf" "fdg" "dfg")
        self.assertGreaterEqual((self.folder / "stops").read_text().count("\n"), 10)
        self.assert_left_clean()

    def test_a_killed_trial_leaves_no_engine_and_no_lock(self):
        child = self.start(*self.words("--fixed-clock", 900, "--stop", "touch stopped",
                                       "--stop-timeout", "1s"))
        self.until(self.gpus.locks)
        child.kill()
        self.until(lambda: not self.listening())
        knobs.wait_restored(self)
        self.assert_left_clean()
        self.assertTrue((self.folder / "stopped").exists())

    def test_faults_are_named(self):
        done = self.rackdyno(*self.words(start="echo no such model; exit 7"), status=3)
        self.assertIn("status 7; its last words: no such model", done.stderr)
        self.assertNotIn("--resume", done.stdout)
        done = self.rackdyno(*self.words("--start-timeout", "50ms", start="sleep 99"), status=3)
        self.assertIn("not ready within", done.stderr)
        with MockEngine(port=self.port):
            done = self.rackdyno(*self.words("--stop", "touch stopped"), status=2)
        self.assertIn("already answers", done.stderr)
        self.assertFalse((self.folder / "stopped").exists())
        child = self.start(*self.words("--fixed-clock", 900, "--warm-up", "0s", "--duration", "1s"))
        self.until(lambda: list(self.folder.glob("*/trials/*/*-governor.log")))
        os.kill(int((self.folder / "starts").read_text()), signal.SIGKILL)
        self.assertIn("the engine stopped answering", child.communicate(timeout=60)[1])
        self.cards(lambda clock: 300, IGNORE=1)
        done = self.rackdyno(*self.words("--clocks", 900, "--warm-up", "0s", "--duration", "200ms"),
                             status=3)
        self.assertIn("900 MHz had no effect", done.stderr)
        self.assert_left_clean()

    def test_a_rewritten_trace_is_not_resumed(self):
        words = self.words("--trace", "trace.csv", start="exit 7")
        self.write("trace.csv", "arrival_s,prompt_tokens,output_tokens\n0,8,3\n")
        self.rackdyno(*words, status=3)
        self.write("trace.csv", "arrival_s,prompt_tokens,output_tokens\n0,8,30\n")
        self.assertIn('differs in "trace_hash"', self.rackdyno(*words, "--resume", status=2).stderr)
        older = self.saved()
        del older["settings"]["trace_hash"], older["settings"]["profile_hash"]
        self.write(next(self.folder.glob("*/trials/*/trial.json")), older)
        self.assertIn("status 7", self.rackdyno(*words, "--resume", status=3).stderr)

    def test_a_trial_is_resumed_after_an_upgrade(self):
        words = self.words("--restore-clock", 1100, start="exit 7")
        self.rackdyno(*words, status=3)
        older, path = self.saved(), next(self.folder.glob("*/trials/*/trial.json"))
        older["settings"]["governor_command"][0] = "/opt/older/bin/rackdyno-node"
        older["settings"]["clocks_mhz"] = [float(clock) for clock in CLOCKS]
        self.write(path, older)
        self.assertIn("status 7", self.rackdyno(*words, "--resume", status=3).stderr)
        older["settings"]["governor_command"].append("--observe")
        self.write(path, older)
        self.assertIn('differs in "', self.rackdyno(*words, "--resume", status=2).stderr)

    def test_a_dry_run_checks_and_touches_nothing(self):
        plan = json.loads(self.rackdyno(*self.words("--dry-run", "--format", "json")).stdout)
        self.assertEqual((plan["engine_starts"], plan["load_s"]), (19, (19 + len(CLOCKS)) * 70))
        self.assertIn("Round 2: fixed, default, governor",
                      self.rackdyno(*self.words("--dry-run")).stdout)
        for wrong, words in ((("--fixed-clock", 901), "--fixed-clock"), (("--gpu", 9), "9"),
                             (("--profile", "absent.json"), "absent.json")):
            self.assertIn(words, self.rackdyno(*self.words("--dry-run", *wrong), status=2).stderr)
        plan = json.loads(self.rackdyno(*self.words(
            "--dry-run", "--format", "json", "--gpu", "0,1", "--restore-clock", 1100)).stdout)
        self.assertEqual((len(plan["settings"]["gpus"]), plan["settings"]["clocks_mhz"]),
                         (2, [600, 900, 1100]))
        # Leaving it out would lock and meter only part of the engine.
        lost = self.rackdyno(*self.characterise("--dry-run"), env={"FAKE_NVML_LOST": "1"}, status=3)
        self.assertIn("the GPU is lost", lost.stderr)
        self.assertEqual(self.gpus.history(1), [])
        for name in ("starts", "rackdyno-data"):
            self.assertFalse((self.folder / name).exists())

    def characterise(self, *more):
        return ("govern", "characterise", self.url, "--concurrency", 2, "--output-tokens", 16,
                "--prompt-tokens", 64, "--warm-up", "20ms", "--duration", "200ms", *more)

    def test_a_profile_shows_what_follows_the_clock(self):
        with MockEngine(port=self.port, tpot_s=0.002, ttft_s=0.004) as engine:
            engine._slowdown = lambda: 8 if self.gpus.card().clock_mhz == 600 else 1
            answer = json.loads(self.rackdyno(
                *self.characterise("--clocks", "600,1200", "--format", "json")).stdout)
        self.assert_left_clean()
        profile = json.loads(Path(answer["path"]).read_text())
        self.assertEqual(list(self.folder.glob("*/profiles/*")), [Path(answer["path"])])
        self.assertEqual((profile["model"], profile["gpu_count"], profile["clocks_mhz"]),
                         ("mock", 2, list(CLOCKS)))
        self.assertEqual([(point["locked_mhz"], point["phase"]) for point in profile["points"]],
                         [(clock, phase) for clock in (None, 1200, 600)
                          for phase in ("decode", "prefill", "idle")])
        self.assertEqual(profile["points"][0]["memory_util_pct"], 90)
        slow, fast = answer["clocks"]
        self.assertLess(slow["decode_speed_pct"], fast["decode_speed_pct"])
        self.assertAlmostEqual(slow["prefill_power_w"], 46, delta=10)
        self.rackdyno("govern", "--profile", answer["path"], "--observe", "--duration", "100ms")

    def test_an_interrupted_characterisation_keeps_its_points(self):
        with MockEngine(port=self.port):
            child = self.start(*self.characterise())
            self.until(self.gpus.locks)
            child.send_signal(signal.SIGTERM)
            child.communicate(timeout=60)
        self.assertEqual(child.returncode, 3)
        path, = self.folder.glob("*/profiles/*.partial.json")
        self.assertGreaterEqual(len(json.loads(path.read_text())["points"]), 3)
        self.assert_left_clean()


if __name__ == "__main__":
    unittest.main()
