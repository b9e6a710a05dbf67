"""Sweeps on this machine, with fake GPUs that replay a real sweep and a fake cpufreq tree."""
import csv
import json
import os
import signal
import unittest

import knobs
from rig import wait_until
from support import BUILD, Case, scored
from test_gpu_probes import needs_kernel

QUICK = ("--settle", "0s", "--warm-up", "0", "--repeat", "1")
SCORE = ("--perf-regex", r"score: (\S+)")
GPU_WORK = f"sleep 0.2; {knobs.GPU_WORKLOAD}"
METER = "command:echo 100"


class SweepCase(Case):
    def results(self):
        """Every stored result, in order of time."""
        found = [json.loads(path.read_text())
                 for path in self.folder.glob("rackdyno-data/runs/*/*/*/*/result.json")]
        return sorted(found, key=lambda result: result["time"])

    def settings(self, status="ok"):
        return [result["setting"] for result in self.results() if result["status"] == status]


class Answers(SweepCase):
    def test_a_search_on_a_real_sweep_resumes_after_everything_is_killed(self):
        path = knobs.real_sweep(self, "a100-gromacs")
        gpus = knobs.FakeGpus(self, replay=path)
        with open(path, encoding="utf-8") as table:
            truth = {float(row["clock_mhz"]): float(row["perf"]) / (float(row["power_w"]) + 100)
                     for row in csv.DictReader(table)}
        work = f"echo >>count; [ $(wc -l <count) != 4 ] || sleep 60; {GPU_WORK}"
        line = ("sweep", "--knob", "gpu-clock", "--search", "--overhead-w", "100", *QUICK, *SCORE)
        child = self.start(*line, "--", "sh", "-c", work)
        count = self.folder / "count"
        wait_until(lambda: count.exists() and len(count.read_text()) == 4, "the fourth run starts")
        journal = next(self.folder.glob("rackdyno-data/campaigns/*/journal.jsonl"))
        job = int(json.loads(journal.read_text().splitlines()[-1])["job_id"])
        os.killpg(job, signal.SIGSTOP)
        for pid in (*knobs.guardians(self), -job, child.pid):
            os.kill(pid, signal.SIGKILL)
        child.wait()
        self.assertTrue(gpus.locks())
        before = self.results()
        self.assertEqual(len(before), 3)

        answer = self.answer(*line, "--resume", "--", "sh", "-c", work)
        self.assertEqual(self.results()[:3], before)
        tried = [setting.get("gpu-clock") for setting in self.settings()]
        self.assertEqual(len(tried), len(set(tried)))
        self.assertLessEqual(len(tried), 1 + 8)
        self.assertEqual((answer["boundary"], answer["complete"]), ("node", True))
        best_mhz = answer["best_efficiency"]["setting"]["gpu-clock"]
        self.assertGreater(truth[best_mhz], 0.98 * max(truth.values()))
        for point in answer["points"]:
            self.assertAlmostEqual(point["achieved_mhz"],
                                   point["setting"].get("gpu-clock", max(truth)), delta=1)
        self.assertEqual(gpus.locks(), {})
        again = self.answer("fit", answer["campaign"])
        self.assertEqual(again["best_efficiency"], answer["best_efficiency"])
        self.assertNotIn("did not aim", " ".join(again["notes"]))
        other = self.answer("sweep", "--resume", "--objective=edp", "--overhead-w=0")
        self.assertEqual(other["recommendation"]["objective"], "edp")
        self.assertIn("did not aim at this --objective or --overhead-w", " ".join(other["notes"]))

    def test_a_cpu_grid_is_stored_and_disturbs_no_history(self):
        knobs.cpufreq(self)
        before = knobs.snapshot(self)
        # After the check, it is ten times slower even at the default setting.
        work = f"sleep 0.1; [ -e $RACKDYNO_PLAN_DIR/checked ] && {knobs.CPU_WORKLOAD} && exit\n" \
               "echo score: 30000"
        plan = self.plan(scored("work", work, meters=[METER], expect={"min": 20000}))
        check = self.answer("check", plan)
        self.write("checked", "")
        done = self.rackdyno("sweep", "--format=json", "--knob", "cpu-clock=1.5GHz,2000",
                             "--repeat=2", "--settle=0s", "--plan", plan)
        answer = json.loads(done.stdout)
        self.assertEqual(knobs.snapshot(self), before)
        self.assertRegex(done.stderr, r"\[5/6\] .*repeat 2; about \w+ left")
        self.assertEqual({point["setting"].get("cpu-clock"): (point["perf"], point["repeats"])
                          for point in answer["points"]},
                         {None: (3000, 2), 1500: (1500, 2), 2000: (2000, 2)})
        self.assertIn("6 of 6 runs had no steady state", " ".join(answer["notes"]))

        self.rackdyno("archive")
        self.assertEqual(self.answer("fit", answer["campaign"])["points"], answer["points"])
        self.rackdyno("rebuild")
        rows = self.rows("SELECT run, setting, value, round(clock_mhz) FROM results "
                         f"WHERE campaign = '{answer['campaign']}' ORDER BY value, repeat")
        self.assertEqual(len(rows), 6)
        self.assertEqual(rows[0][1:], ('{"cpu-clock":1500}', 1500, 1500))
        self.assertTrue(rows[0][0].endswith("/1.1.1-cpu-clock=1500"))
        shown = self.rackdyno("show", check["runs"][0]["target"]).stdout
        self.assertIn('{"cpu-clock":1500}', shown)
        study = self.answer("analyze", "--against", "last")
        self.assertEqual(([group["runs"] for group in study["groups"]], study["findings"]),
                         ([1], []))

    def test_the_command_sets_only_the_swept_gpus_and_a_probe_gets_its_options(self):
        knobs.FakeGpus(self, 3, self.write("card.csv", "900,100,90\n1200,300,100\n"))
        answer = self.answer("sweep", "--knob=gpu-clock=900", "--gpu=0", "--gpu=2", *QUICK, *SCORE,
                             "--", "sh", "-c", GPU_WORK)
        self.assertEqual(answer["best_efficiency"]["command"],
                         "rackdyno knob set gpu-clock 900 --gpu 0 --gpu 2")
        answer = self.answer("sweep", "--probe=triad", "--param=size=1MiB,2MiB", "--duration=100ms",
                             "--meter", "command:echo 2000", *QUICK)
        self.assertRegex(answer["best_efficiency"]["command"],
                         r"^rackdyno probe triad --size=[12]MiB$")

    @needs_kernel
    def test_the_command_runs_a_probe_on_the_swept_gpu(self):
        knobs.FakeGpus(self, 3, self.write("card.csv", "900,100,90\n1200,300,100\n"))
        answer = self.answer("sweep", "--probe=gpu-triad", "--param=size=1MiB", "--gpu=2",
                             "--duration=200ms", *QUICK,
                             env={"RACKDYNO_CUDA": str(BUILD / "fakes" / "libfake_cuda.so")})
        self.assertEqual(answer["best_efficiency"]["command"],
                         "rackdyno probe gpu-triad --size=1MiB --gpu GPU-local-2")

    def test_a_command_keeps_its_words_and_folder_and_is_timed(self):
        self.write("my app", '#!/bin/sh\nnap=$RACKDYNO_PARAM_NAP; echo "got $1 $nap"; sleep $nap',
                   executable=True)
        done = self.rackdyno("sweep", "--format=json", "--param", "nap=0.2,0.1", "--meter", METER,
                             *QUICK, "--", "./my app", "$(touch x); 'y'")
        self.assertIn("got $(touch x); 'y' 0.2\n", done.stderr)
        self.assertIn("got $(touch x); 'y' 0.1\n", done.stderr)
        answer = json.loads(done.stdout)
        self.assertEqual(answer["perf_unit"], "1/s")
        self.assertEqual({point["setting"]["nap"]: round(point["perf"], 6)
                          for point in answer["points"]},
                         {result["setting"]["nap"]: round(1 / result["elapsed_s"], 6)
                          for result in self.results()})

    def test_packings_are_run_with_boost_and_an_idle_baseline(self):
        knobs.cpufreq(self)
        before = knobs.snapshot(self)
        boost = self.sysroot / knobs.CPU / "cpufreq/boost"
        self.write("watts", "50")
        work = f"echo 80 >w$$; mv w$$ watts; echo $(cat {boost}) $RACKDYNO_JOB >>seen; sleep 0.3"
        answer = self.answer("sweep", "--jobs", "1,4096", "--cores", "1", "--knob", "cpu-boost=off",
                             "--idle", "200ms", "--window", "1m", "--meter", "file:" +
                             str(self.folder / "watts"), *QUICK, "--", "sh", "-c", work)
        self.assertEqual((answer["kind"], answer["window_s"]), ("packing", 60))
        self.assertAlmostEqual(answer["idle_power_w"], 50, delta=0.1)
        self.assertCountEqual([point["setting"] for point in answer["points"]],
                              [{}, {"jobs": 1, "cores": 1, "cpu-boost": "off"}])
        self.assertIn("does not fit", " ".join(answer["notes"]))
        self.assertEqual((self.folder / "seen").read_text(), "1 1\n0 1\n")
        self.assertEqual(knobs.snapshot(self), before)


class Stops(SweepCase):
    def test_signals_leave_every_knob_as_it_was_while_the_command_still_runs(self):
        gpus = knobs.FakeGpus(self)
        knobs.cpufreq(self)
        before = knobs.snapshot(self)
        pid_file = self.folder / "pid"
        work = f'{GPU_WORK}; case $rest in 900*) trap "" TERM; echo $$ >pid; exec sleep 60; esac'
        for number in (signal.SIGINT, signal.SIGKILL):
            pid_file.unlink(missing_ok=True)
            child = self.start("sweep", "--knob=gpu-clock=900", "--knob=cpu-clock=1200", "--gpu=0",
                               *QUICK, *["--resume"] * (number == signal.SIGKILL),
                               "--", "sh", "-c", work)
            wait_until(lambda: pid_file.exists() and pid_file.read_text(), "the command hangs")
            command = f"/proc/{int(pid_file.read_text())}"
            self.assertEqual(gpus.locks(), {"GPU-local-0": 900})
            self.assertNotEqual(knobs.snapshot(self), before)
            self.assertIn("still going on", self.rackdyno("sweep", "--resume", status=3).stderr)
            child.send_signal(number)
            knobs.wait_restored(self)
            self.assertTrue(os.path.exists(command))
            self.assertEqual((gpus.locks(), knobs.snapshot(self)), ({}, before))
            if number == signal.SIGINT:  # One wait for the command's grace is enough.
                os.kill(int(pid_file.read_text()), signal.SIGKILL)
            wait_until(lambda: not os.path.exists(command), "the command is ended")
            self.assertEqual(child.wait(), 3 if number == signal.SIGINT else -number)
            self.assertEqual(self.settings(), [{}])

    def test_a_failing_command_stops_it_and_only_that_run_is_done_again(self):
        gpus = knobs.FakeGpus(self)
        work = f"{GPU_WORK}; case $rest in 900*) [ -e mended ] || exit 7; esac"
        done = self.rackdyno("sweep", "--knob=gpu-clock=900", "--restore-clock=1200", *QUICK,
                             *SCORE, "--objective=edp", "--", "sh", "-c", work, status=3)
        self.assertIn("gpu-clock=900, repeat 1: the command exited with status 7", done.stderr)
        self.assertEqual((done.stdout, gpus.locks()), ("", {"GPU-local-0": 1200}))
        self.write("mended", "")
        campaign = self.results()[0]["campaign"]
        answer = self.answer("sweep", "--resume", campaign, "--time-limit=77s")
        self.assertEqual((len(answer["points"]), answer["recommendation"]["objective"]), (2, "edp"))
        self.assertEqual(self.answer("fit", campaign)["recommendation"]["objective"], "edp")
        self.assertEqual(self.rows("SELECT setting, attempt, status FROM runs ORDER BY time"),
                         [("{}", 1, "ok"), ('{"gpu-clock":900}', 2, "ok")])
        job = self.folder / "rackdyno-data/campaigns" / campaign / "jobs/2/job.json"
        self.assertIn('"77000ms"', job.read_text())

    def test_a_setting_without_effect_stops_it_and_so_does_a_lost_meter(self):
        gpus = knobs.FakeGpus(self, count=2, IGNORE=1)
        done = self.rackdyno("sweep", "--knob=gpu-clock=600,900", *QUICK, "--", "sleep", "0.3",
                             status=3)
        self.assertRegex(done.stderr, "gpu-clock .00 MHz had no effect: GPU-local-1 ran at 1410")
        self.assertEqual((self.settings(), len(self.settings("failed")), gpus.locks()),
                         ([{}], 1, {}))
        done = self.rackdyno("sweep", "--resume", env={"FAKE_NVML_GPUS": "1"}, status=3)
        self.assertIn("other meters than in the first run", done.stderr)
        self.assertEqual(self.settings(), [{}])

    def test_no_meter_is_an_error_before_the_first_run(self):
        knobs.cpufreq(self)
        done = self.rackdyno("sweep", "--knob=cpu-clock", "--", "touch", "ran", status=3)
        self.assertRegex(done.stderr, "needs a power meter(.|\n)*hint: .*--meter")
        self.assertFalse((self.folder / "ran").exists())

    def test_bad_input_and_dry_runs_leave_no_trace(self):
        gpus = knobs.FakeGpus(self)
        clock = "--knob=gpu-clock=900"
        for args, words in (
            (["--", "true"], "nothing to vary"),
            ([clock], "needs one thing to run"),
            (["--knob=gpu-clok", "--", "true"], "did you mean 'gpu-clock'?"),
            (["--knob=gpu-clock=900,901", "--", "true"], "901"),
            ([clock, "--via=srun", "--", "true"], "only in a Slurm job"),
            ([clock, "--probe=network"], "pairs of nodes"),
            (["--param=thread=1", "--probe=flops"], "did you mean 'threads'?"),
            (["--param=a=1:50:1", "--param=b=1:50:1", "--", "true"], "more than 2000 settings"),
            ([clock, "--window=1m", "--", "true"], "only with a packing sweep"),
            ([clock, "--power-budget-w=0W", "--", "true"], "the power budget cannot be 0 W"),
            ([clock, "--pue=131", "--", "true"], "at most 10, not 131"),
            (["--jobs=4096,4000", "--cores=9", "--", "true"], "not even 4000 jobs × 9 cores"),
            ([clock, "--plan=p.json", "--meter=rapl"], 'benchmark "meters"'),
            (["--resume"], "no sweep to resume"),
            (["--resume", "last", "--exclude=n3"], "cannot change --exclude"),
            (["--resume", "--repeat=5"], "cannot change --repeat"),
        ):
            self.assertIn(words, self.rackdyno("sweep", *args, status=2).stderr)
        in_job = {"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": "0"}
        self.assertIn("--knob-epilog",
                      self.rackdyno("sweep", clock, "--", "true", env=in_job, status=2).stderr)
        answer = self.answer("sweep", "--knob=gpu-clock", "--dry-run", "--", "true")
        values = answer["sweep"]["axes"][0]["values"]
        self.assertEqual((len(values), values[0], values[-1], answer["jobs"][0]["runs"]),
                         (12, 210, 1410, 39))
        self.assertEqual((gpus.history(), (self.folder / "rackdyno-data").exists()), ([], False))


if __name__ == "__main__":
    unittest.main()
