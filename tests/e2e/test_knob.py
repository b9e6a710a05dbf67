"""`knob`, rackdyno-knob and what packaging/ installs, on fake devices."""
import grp
import os
import shutil
import signal
import subprocess
import sys
import unittest

import knobs
from knobs import RACKDYNO_KNOB
from rig import wait_until
from support import RACKDYNO_NODE, ROOT, Case

# An owner: it speaks to the guardian as hold.c does, says so, and waits.
OWNER = """
import fcntl, json, os, subprocess, sys
guardian = subprocess.Popen([sys.argv[1], "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            text=True, start_new_session=True)
token = json.loads(guardian.stdout.readline())["token"]
lock = open(os.environ["RACKDYNO_SYSROOT"] + "/run/rackdyno/owner-" + token, "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
answers = []
for request in ["begin a test", *sys.argv[2:]]:
    print(request, file=guardian.stdin, flush=True)
    answers.append(json.loads(guardian.stdout.readline()).get("error"))
print(json.dumps(answers[1:]), flush=True)
sys.stdin.read()
"""


class KnobCase(Case):
    def setUp(self):
        super().setUp()
        self.gpus = knobs.FakeGpus(self, 2)
        knobs.cpufreq(self)
        knobs.uncore(self, clusters=2)
        knobs.rapl(self)
        self.before = knobs.snapshot(self)

    def knob(self, *args, **more):
        return self.rackdyno("knob", *args, program=RACKDYNO_NODE, **more)

    def rows(self, *args, **more):
        return self.answer("knob", *args, program=RACKDYNO_NODE, **more)["knobs"]

    def hold(self, *requests, prefix=()):
        owner = subprocess.Popen([*prefix, sys.executable, "-c", OWNER, RACKDYNO_KNOB, *requests],
                                 env=self.env, text=True, stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE)
        self.addCleanup(owner.communicate)
        return owner, owner.stdout.readline()

    def abandon(self, *requests):
        owner, _ = self.hold(*requests)
        for pid in knobs.guardians(self):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not knobs.guardians(self), "the guardian is gone")
        owner.kill()
        owner.wait()

    def assert_as_found(self):
        self.assertEqual((knobs.snapshot(self), self.gpus.locks(), knobs.journal(self)),
                         (self.before, {}, {}))


class Command(KnobCase):
    def test_all_six_stay_until_they_are_undone(self):
        values = {"gpu-clock": 1110, "gpu-power-cap": 300, "cpu-clock": 2000, "cpu-boost": "off",
                  "cpu-uncore": 1600, "cpu-power-cap": 150}
        self.knob("set", "cpu-clock", "1.5GHz")
        for name, value in values.items():
            self.knob("set", name, value)
        self.assertEqual({row["action"] for row in self.rows("restore")}, {"kept"})
        self.assertIn("knob restore --all", self.knob("restore").stdout)
        self.assertEqual({(row["knob"], row["current"]) for row in self.rows("list")},
                         set(values.items()))
        self.assertEqual(self.gpus.history(1), [("lock", 1110), ("limit", 300)])
        self.assertRegex(self.knob("list").stdout,
                         r"gpu-clock +1 +1110 +210 +1410 +- +MHz +81 +left by 'knob set'")
        self.knob("restore", "--all", "--gpu", "1")
        self.assertEqual(self.gpus.locks(), {"GPU-local-0": 1110})
        self.assertIn("Restored cpu-clock: 2000 MHz", self.knob("restore", "--all").stdout)
        self.assert_as_found()
        self.assertEqual(self.gpus.card(0).limit_w, 400)

    def test_a_dry_run_and_bad_input_change_nothing(self):
        self.assertEqual(self.knob("set", "gpu-power-cap", "250W", "--gpu=1", "--dry-run").stdout,
                         "Would set gpu-power-cap of GPU 1 from 400 W to 250 W\n")
        for args, words in (
            (["set", "gpu-clock", "1111"], "1110 MHz and 1125 MHz"),
            (["set", "gpu-clock", "900", "--gpu", "2"], "no GPU '2'"),
            (["set", "gpu-clock", "900", "--restore-clock", "7"], "--restore-clock"),
            (["set", "cpu-clock", "2.4"], "1000 MHz to 3000 MHz\nhint: a bare number is in MHz"),
            (["set", "cpu-clock", "2000", "--gpu", "0"], "--gpu does not go"),
            (["set", "cpu-clock"], "needs NAME and VALUE"),
            (["restor"], "did you mean 'restore'"),
            (["restore", "cpu-clock"], "does not expect"),
        ):
            self.assertIn(words, self.knob(*args, status=2).stderr)
        done = self.knob("set", "gpu-clock", "900", status=3, env={"FAKE_NVML_MIG": "1"})
        self.assertIn("MIG", done.stderr)
        self.assertEqual((self.gpus.history(0), (self.sysroot / "run").exists()), ([], False))
        self.assert_as_found()

    def test_if_one_gpu_refuses_the_others_go_back(self):
        self.knob("set", "gpu-clock", "1200", "--gpu", "0", "--restore-clock", "1305")
        self.knob("set", "gpu-clock", "900", status=3, env={"FAKE_NVML_DENY_SET": "1"})
        self.assertEqual([value for _, value in self.gpus.history(0)], [1200, 900, 1200])
        self.assertEqual(list(knobs.journal(self)), ["gpu-clock.GPU-local-0"])
        self.knob("restore", "--all")
        self.assertEqual(self.gpus.locks(), {"GPU-local-0": 1305})

    def test_amd_gpus(self):
        self.env["RACKDYNO_NVML"] = "/nonexistent"
        folders = knobs.amdgpu(self, 2)
        self.knob("set", "gpu-clock", "1200", "--gpu", "1")
        self.knob("set", "gpu-power-cap", "200")
        self.assertEqual([(folder / "power_dpm_force_performance_level").read_text()
                          for folder in folders], ["auto\n", "manual\n"])
        self.assertEqual(len(self.rows("restore", "--all")), 3)
        self.assertEqual((folders[1] / "hwmon/hwmon0/power1_cap").read_text(), "300000000\n")

    def test_power_and_speed_follow_a_real_sweep(self):
        knobs.FakeGpus(self, 1, knobs.real_sweep(self, "firestarter-a100"))
        self.knob("set", "gpu-clock", "240")
        done = self.rackdyno("measure", "--format=json", "--gpu=0", "--", "sh", "-c",
                             f"sleep 0.5; {knobs.GPU_WORKLOAD}", program=RACKDYNO_NODE)
        self.assertEqual(done.stdout, "score: 3311\n")
        self.assertRegex(done.stderr, r'"clock_mhz": (240|239\.99)')
        self.knob("set", "gpu-clock", "1410")
        self.knob("set", "gpu-power-cap", "200")
        self.assertTrue(190 < self.gpus.card().power_w <= 200 and self.gpus.card().capped)


class Owners(KnobCase):
    def test_a_live_owner_is_left_alone_and_a_left_setting_is_not_taken(self):
        self.knob("set", "cpu-boost", "off")
        owner, answers = self.hold("set gpu-clock GPU-local-0 900", "claim cpu-boost -")
        self.assertIn("cpu-boost was left at off by 'knob set'", answers)
        self.assertIn(f"held by 'a test' (pid {owner.pid}",
                      self.knob("set", "gpu-clock", "600", status=3).stderr)
        self.knob("restore", "--all")
        self.assertEqual(self.gpus.locks(), {"GPU-local-0": 900})
        owner.kill()
        knobs.wait_restored(self)
        self.assert_as_found()

    def test_an_owner_in_another_pid_namespace_is_alive(self):
        unshare = ["unshare", "--pid", "--fork", "--kill-child"]
        if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode:
            self.skipTest("this user cannot make a pid namespace")
        owner, _ = self.hold("set cpu-clock - 2000", prefix=unshare)
        self.assertEqual([(row["pid"], row["action"]) for row in self.rows("restore")],
                         [(1, "kept")])
        owner.kill()
        wait_until(lambda: self.rows("restore") == [], "the container's setting is restored")
        self.assert_as_found()

    def test_the_next_command_restores_what_the_dead_left(self):
        self.abandon("set gpu-clock GPU-local-1 900", "set cpu-uncore - 1200")
        self.assertEqual([row["action"] for row in self.rows("restore", "--dry-run")], ["due"] * 2)
        self.assertEqual(self.gpus.locks(), {"GPU-local-1": 900})
        failed = self.rows("restore", "--gpu=1", status=3, env={"FAKE_NVML_DENY_SET": "1"})
        self.assertIn("permission denied", failed[0]["reason"])
        self.assertIn("Restored cpu-uncore: 1200 MHz, abandoned", self.knob("list").stderr)
        self.assert_as_found()

    def test_a_stuck_gpu_does_not_hold_up_the_rest(self):
        self.abandon(*(f"set gpu-clock GPU-local-{index} 900" for index in (0, 1)))
        self.knob("restore", "--restore-clock", "1200", status=3,
                  env={"FAKE_NVML_HANG_SET": "0", "RACKDYNO_GPU_TIMEOUT": "1s"})
        self.assertEqual(self.gpus.locks(), {"GPU-local-0": 900, "GPU-local-1": 1200})

    def test_a_damaged_entry_is_reported_and_blocks_its_knob(self):
        self.write("sysroot/run/rackdyno/cpu-clock.json", '{"knob": "cpu-cl')
        self.assertIn("cpu-clock.json", self.knob("restore", status=3).stderr)
        self.assertIn("by hand", self.knob("set", "cpu-clock", "2000", status=3).stderr)
        self.assertEqual(knobs.snapshot(self), self.before)


class Helper(KnobCase):
    def test_it_takes_one_word_and_no_fakes_under_sudo(self):
        for args in ([], ["serve", "/etc"], ["/bin/sh"]):
            self.assertIn("Usage", self.rackdyno(*args, program=RACKDYNO_KNOB, status=2).stderr)
        self.env["SUDO_UID"] = "1000"
        for variable in ("RACKDYNO_SYSROOT", "RACKDYNO_NVML"):
            value = self.env.pop(variable)
            done = self.rackdyno("--help", program=RACKDYNO_KNOB, status=2)
            self.assertIn("refuses to run under sudo", done.stderr)
            self.env[variable] = value

    def test_bad_requests_change_nothing(self):
        requests = ["set gpu-clock ../../x 900", "set cpu-clock - 9e9", "set cpu-clock -", "",
                    "set scaling_governor - 1", "restore-clock -1", "set cpu-clock - 2000\t"]
        _, answers = self.hold(*requests)
        self.assertNotIn("null", answers)
        self.assertEqual(answers.count('", "'), len(requests) - 1)
        self.assert_as_found()

    def test_the_installed_epilog_restores(self):
        group = grp.getgrgid(os.getegid()).gr_name
        image = self.folder / "image"
        self.rackdyno(group, RACKDYNO_KNOB, program=ROOT / "packaging/install-knob",
                      env={"DESTDIR": str(image)})
        self.assertEqual((image / "usr/local/sbin/rackdyno-knob").stat().st_mode & 0o7777, 0o750)
        self.assertIn(f"\n%{group} ALL", (image / "etc/sudoers.d/rackdyno").read_text())
        self.abandon("set gpu-clock GPU-local-0 900", "set cpu-power-cap - 100")
        epilog = image / "usr/local/sbin/rackdyno-epilog"
        self.rackdyno(program=epilog, status=3, env={"FAKE_NVML_LOST": "0"})
        self.assertEqual(self.rackdyno(program=epilog, env={"PATH": ""}).stdout,
                         "restored gpu-clock of GPU-local-0\n")
        self.assert_as_found()

    @unittest.skipUnless(shutil.which("visudo"), "visudo is not installed")
    def test_sudo_can_parse_the_rule(self):
        self.rackdyno("-cf", ROOT / "packaging/rackdyno.sudoers", program="visudo")

    def test_it_needs_only_the_c_library(self):
        program = ROOT / "build/bin/rackdyno-knob"
        if not program.exists():
            self.skipTest("scripts/build has not been run")
        lines = self.rackdyno(program, program="ldd").stdout.splitlines()
        self.assertLessEqual({line.split(".so")[0].strip() for line in lines if "=>" in line},
                             {"libc", "libm", "libdl", "libpthread", "librt"})


if __name__ == "__main__":
    unittest.main()
