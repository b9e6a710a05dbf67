"""Sweeps of a fleet, on real Slurm daemons."""
import csv
import json
import os
import shlex
import signal
import tempfile
import unittest
from pathlib import Path

import knobs
from rig import RigCase, wait_until
from support import ROOT, scored

QUICK = ("--settle", "0s", "--warm-up", "0", "--repeat", "1")


class Fleet(RigCase):
    node_count = 5

    @classmethod
    def setUpClass(cls):
        """Slurm gives an epilog none of our variables, so it runs only when a test passes them."""
        scratch = tempfile.TemporaryDirectory(prefix="rackdyno-")
        cls.addClassCleanup(scratch.cleanup)
        cls.sbin = Path(scratch.name)
        (cls.sbin / "rackdyno-knob").symlink_to(knobs.RACKDYNO_KNOB)
        (cls.sbin / "rackdyno-epilog").symlink_to(ROOT / "packaging/rackdyno-epilog")
        cls.epilog = cls.sbin / "epilog"
        cls.epilog.write_text("#!/bin/sh\n")
        cls.epilog.chmod(0o755)
        cls.conf = f"Epilog={cls.epilog}"
        super().setUpClass()

    def install_epilog(self):
        fakes = [f"{name}={value}" for name, value in self.env.items()
                 if name.startswith(("RACKDYNO_", "FAKE_NVML_"))]
        line = shlex.join(["/usr/bin/env", *fakes, str(self.sbin / "rackdyno-epilog")])
        self.epilog.write_text(f"#!/bin/sh\nexec {line} >>{self.folder}/epilog.log\n")
        self.addCleanup(self.epilog.write_text, "#!/bin/sh\n")
        self.addCleanup(self.empty_queue)

    def test_each_gpu_has_its_own_search_within_one_allocation(self):
        path = knobs.real_sweep(self, "a100-gromacs")
        other = knobs.real_sweep(self, "a100-stream")
        gpus = knobs.FakeGpus(self, count=4, replay=f"{path},{other}", IGNORE_n5=1)
        plan = self.plan(scored("md", f"sleep 0.2; {knobs.GPU_WORKLOAD}", per="gpu",
                                interval="50ms", time_limit="4m"), knob_epilog=True)
        line = ("sweep", "--knob=gpu-clock", "--search", "--gpu=0,1", "--plan", plan, *QUICK)
        limits_s = [job["time_limit_s"] for job in self.answer(*line, "--dry-run")["jobs"]]
        self.assertGreater(min(limits_s), 9 * 240)

        answer = self.answer(*line, status=3)
        self.assertEqual([stop["node"] for stop in answer["stopped"]], ["n5"])
        self.assertIn("had no effect", answer["stopped"][0]["reason"])
        self.assertEqual([target["target"] for target in answer["targets"]], ["n4/gpu0", "n4/gpu1"])
        for target, source in zip(answer["targets"], (path, other)):
            with open(source, encoding="utf-8") as table:
                truth = {float(row["clock_mhz"]): float(row["perf"]) / float(row["power_w"])
                         for row in csv.DictReader(table)}
            self.assertLessEqual(len(target["points"]), 1 + 8)
            self.assertGreater(truth[target["best_efficiency"]["setting"]["gpu-clock"]],
                               0.98 * max(truth.values()))
        self.assertEqual(self.rows("SELECT nodes, count(DISTINCT job_id) FROM runs GROUP BY 1 "
                                   "ORDER BY 1"), [("n4", 1), ("n5", 1)])
        self.assertEqual(gpus.locks(), {})

    def test_ctrl_c_restores_and_resume_follows_a_job_that_went_on(self):
        knobs.cpufreq(self)
        before = knobs.snapshot(self)
        work = f"sleep 0.1; {knobs.CPU_WORKLOAD}; cd $RACKDYNO_PLAN_DIR; " \
               "[ $khz = 3000000 ] || { echo >>began; until [ -e go ]; do sleep 0.05; done; }"
        plan = self.plan(scored("work", work, meters=["command:echo 100"]), nodes="n1")
        line = ("sweep", "--knob=cpu-clock=1500", "--plan", plan, *QUICK)
        self.assertIn("knob_epilog", self.rackdyno(*line, status=2).stderr)
        began = self.write("began", "")
        for count, number in enumerate((signal.SIGINT, signal.SIGKILL), 1):
            child = self.start(*line, "--knob-epilog", *["--resume"] * (count - 1))
            wait_until(lambda: len(began.read_text()) == count, "the clock is set")
            child.send_signal(number)
            child.wait()
            if number == signal.SIGINT:
                knobs.wait_restored(self)
                self.assertEqual(knobs.snapshot(self), before)
        child = self.start("sweep", "--resume", "--format=json")
        self.assertIn("seed", child.stderr.readline())
        self.write("go", "")
        answer = json.loads(child.communicate()[0])
        self.assertEqual(sorted(point["perf"] for point in answer["points"]), [1500, 3000])
        self.assertEqual(len(list(self.folder.glob("rackdyno-data/campaigns/*/jobs/*"))), 2)
        self.assertEqual((len(began.read_text()), knobs.snapshot(self)), (2, before))

    def test_the_epilog_restores_what_a_killed_packing_sweep_held(self):
        knobs.cpufreq(self)
        before = knobs.snapshot(self)
        self.install_epilog()
        boost = self.sysroot / knobs.CPU / "cpufreq/boost"
        work = f"cd $RACKDYNO_PLAN_DIR; [ $(cat {boost}) = 1 ] || [ -e began ] || " \
               "{ echo >began; sleep 60; }; sleep 0.1"
        plan = self.plan({"name": "work", "command": work, "meters": ["command:echo 100"]},
                         nodes="n[2-3]", knob_epilog=True)
        line = ("sweep", "--jobs=1", "--cores=1", "--knob=cpu-boost=off", "--idle=100ms", "--plan",
                plan, *QUICK)
        child = self.start(*line, "--nodes=n3")
        wait_until((self.folder / "began").exists, "boost is off")
        self.assertNotEqual(knobs.snapshot(self), before)
        owner = knobs.journal(self)["cpu-boost"]["holder"]["pid"]
        for pid in (*knobs.guardians(self), owner, child.pid):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not self.queued(), "the job has ended")
        self.assertEqual((self.folder / "epilog.log").read_text(), "restored cpu-boost\n")
        self.assertEqual((knobs.snapshot(self), knobs.journal(self)), (before, {}))

        self.assertIn("no such sweep",
                      self.rackdyno(*line, "--exclude=n3", "--resume", status=2).stderr)
        answer = self.answer(*line, "--nodes=n3", "--resume")
        self.assertEqual((answer["kind"], len(answer["points"])), ("packing", 2))
        self.assertAlmostEqual(answer["idle_power_w"], 100, delta=0.1)

    def test_srun_sets_the_clock_and_its_silent_failure_is_noticed(self):
        knobs.cpufreq(self)
        limits = f"{self.sysroot}/{knobs.CPU}/cpufreq/policy*/scaling_max_freq"
        # The rig's Slurm takes the option and does nothing. This does its work, for one clock.
        self.wrap("srun", f'[[ " $* " = *" --cpu-freq=2000000 "* ]] || exec "$real" "$@"\n'
                          f'echo 2000000 | tee {limits} >/dev/null; "$real" "$@"\n'
                          f"echo 3000000 | tee {limits} >/dev/null")
        plan = self.plan(scored("work", f"sleep 0.1; {knobs.CPU_WORKLOAD}",
                                meters=["command:echo 100"]), nodes="n2")
        done = self.rackdyno("sweep", "--knob=cpu-clock=1200,2000", "--via=srun", "--search",
                             "--plan", plan, *QUICK, status=3)
        self.assertIn("cpu-clock 1200 MHz had no effect", done.stderr)
        self.assertEqual(self.rows("SELECT setting, value FROM results ORDER BY time"),
                         [("{}", 3000), ('{"cpu-clock":2000}', 2000)])
        self.assertFalse((self.sysroot / "run").exists())


if __name__ == "__main__":
    unittest.main()
