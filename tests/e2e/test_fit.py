"""fit, on other people's measurements and on its own output."""
import csv
import subprocess
import unittest

import knobs
from rig import RigCase
from support import RACKDYNO, SHARED_DATA, Case

SWEEPS = SHARED_DATA / "sweeps"


@unittest.skipUnless(SWEEPS.is_dir(), "no outside data")
class RealTables(Case):
    def test_the_published_fits_are_reproduced(self):
        with open(SWEEPS / "expected.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual(len(rows), 14)
        for row in rows:
            with self.subTest(row["file"]):
                answer = self.answer("fit", SWEEPS / row["file"], "--keep-plateau")
                best = answer["best_efficiency"]
                found = {**answer["model"], **best,
                         "best_efficiency_mhz": best["setting"]["gpu-clock"],
                         "best_edp_mhz": answer["best_edp"]["setting"]["gpu-clock"]}
                for key in row.keys() - {"file"}:
                    self.assertAlmostEqual(found[key] / float(row[key]), 1, places=5, msg=key)
                if row["file"].startswith("firestarter"):
                    model = self.answer("fit", SWEEPS / row["file"])["model"]
                    self.assertGreater(model["a2"], 0)
                    self.assertLess(model["rmse_w"], float(row["rmse_w"]))

    def test_a_table_of_many_workloads_needs_one_chosen(self):
        path = SWEEPS / "zeus-a40-power-caps.csv"
        refusal = self.rackdyno("fit", path, status=2).stderr
        for words in ("network", "batch_size", "--where", "--target-column"):
            self.assertIn(words, refusal)
        answer = self.answer("fit", path, "--where", "network=shufflenetv2",
                             "--where", "batch_size=1024")
        self.assertEqual(len(answer["points"]), 9)
        self.assertEqual(answer["best_efficiency"]["setting"], {"gpu-power-cap": 175})

    def test_a_kernel_tuner_cache_shows_the_clock_achieved(self):
        answer = self.answer("fit", SWEEPS / "kernel-tuner-a4000.json")
        top = max(answer["points"], key=lambda point: point["setting"]["gpu-clock"])
        self.assertEqual((top["setting"]["gpu-clock"], round(top["achieved_mhz"])), (2100, 1740))
        self.assertAlmostEqual(top["perf"], 1000 / 77.53778305)
        self.assertEqual(answer["best_efficiency"]["setting"], {"gpu-clock": 1335})

    def test_a_table_of_packings_is_recognised(self):
        path = SHARED_DATA / "htc" / "table3.csv"
        answer = self.answer("fit", path)
        self.assertEqual(len(answer["targets"]), 2)
        for target in answer["targets"]:
            best = target["best_efficiency"]["setting"]
            self.assertEqual((best["jobs"], best["cores"]), (4, 8))
        alone = self.answer("fit", path, "--where", "server=AMD")
        self.assertEqual(alone["targets"], answer["targets"][:1])


class OwnTables(Case):
    def fleet(self):
        rows = [f"{node},{clock or 'default'},{batch},{watts * scale},{perf * batch}"
                for node, scale in (("n1/gpu0", 1), ("n2/gpu0", 1.1)) for batch in (1, 2)
                for clock, watts, perf in ((600, 100, 6), (900, 125, 9), (None, 250, 12))]
        return self.write("fleet.csv", "\n".join(["node,clock_mhz,batch,power_w,perf", *rows]))

    def test_its_csv_reads_back(self):
        options = (self.fleet(), "--param-column", "batch", "--overhead-w", "50W")
        first = self.answer("fit", *options)
        printed = self.rackdyno("fit", "--format", "csv", *options)
        self.assertIn("note: 'clock_mhz' is taken to be gpu-clock", printed.stderr)
        second = self.answer("fit", self.write("points.csv", printed.stdout))
        self.assertEqual(second["boundary"], "node")
        for before, after in zip(first["targets"], second["targets"], strict=True):
            self.assertEqual(after["target"], before["target"])
            self.assertEqual(after["best_efficiency"]["setting"], {"gpu-clock": 900, "batch": 2})
            self.assertAlmostEqual(after["best_efficiency"]["gain_pct"],
                                   before["best_efficiency"]["gain_pct"])

    def test_equal_repeats_have_no_interval(self):
        rows = "".join(f"{clock},100.1,0.1,{run}\n" for clock in (600, 900) for run in range(3))
        text = self.rackdyno("fit", self.write("t.csv", "clock,power,perf,run\n" + rows)).stdout
        self.assertRegex(text, r"600 MHz +0\.1 +0 +100\.1 +0 ")

    def test_a_target_that_is_left_out_of_the_mean_is_not_counted(self):
        rows = "".join(f"{node},{clock},{clock / 5},{clock}\n" for node in "abc"
                       for clock in (600, 900, 1200) if node != "c" or clock == 900)
        text = self.rackdyno("fit", self.write("t.csv", "node,clock,power,perf\n" + rows)).stdout
        self.assertRegex(text, "(?s)for the mean of 2 targets.*c ran only 1 setting")

    def test_the_options_reach_the_advice(self):
        options = (self.fleet(), "--where", "batch=1")
        answer = self.answer("fit", *options, "--pue", "2", "--power-budget-w", "530",
                             "--max-slowdown", "5%")
        self.assertEqual(answer["boundary"], "facility")
        self.assertEqual(answer["best_within_slowdown"]["setting"], {})
        self.assertEqual([target["setting"] for target in answer["budget"]["targets"]],
                         [{"gpu-clock": 900}] * 2)
        self.assertIn("knob set gpu-clock 900", self.rackdyno("fit", *options).stdout)
        self.assertIn("--pue", self.rackdyno("fit", *options, "--pue", "high", status=2).stderr)


class PrintedCommands(Case):
    def apply(self, header, *rows):
        answer = self.answer("fit", self.write("t.csv", "\n".join([header, *rows])))
        env = {**self.env, "PATH": f"{RACKDYNO.parent}:{self.env['PATH']}"}
        done = subprocess.run(["sh", "-c", answer["recommendation"]["command"]], env=env,
                              cwd=self.folder, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_they_set_and_restore_one_gpu(self):
        gpus = knobs.FakeGpus(self, 2)
        header = "target,clock_mhz,cap_w,power_w,perf"
        self.apply(header, "local/gpu1,900,200,100,9", "local/gpu1,default,default,250,12")
        self.assertEqual((gpus.locks(), gpus.card(1).limit_w), ({"GPU-local-1": 900}, 200))
        self.apply(header, "local/gpu1,900,200,200,9", "local/gpu1,default,default,210,12")
        self.assertEqual((gpus.locks(), knobs.journal(self)), ({}, {}))

    def test_they_set_the_cpus(self):
        knobs.cpufreq(self)
        self.apply("cpu_freq (GHz),cpu-boost,power_w,perf", "2.1,off,100,9", "3.0,on,250,12")
        self.assertEqual([(self.sysroot / knobs.CPU / "cpufreq" / name).read_text().strip()
                          for name in ("policy3/scaling_max_freq", "boost")], ["2100000", "0"])


class PrintedSrun(RigCase):
    def test_it_starts_the_jobs_on_the_node_whose_knob_it_set(self):
        knobs.cpufreq(self)
        table = self.write("t.csv", "jobs,cores,boost,pinning,stagger,time_s,power_w\n"
                           "1,1,on,none,0,100,100\n2,1,off,none,0.1,110,120\n")
        line = self.answer("fit", table)["recommendation"]["command"]
        line = line.replace("COMMAND", "printenv SLURMD_NODENAME")
        env = {**self.env, "PATH": f"{RACKDYNO.parent}:{self.env['PATH']}", "SLURMD_NODENAME": "n3"}
        done = subprocess.run(["sh", "-c", line], env=env, cwd=self.folder, capture_output=True,
                              text=True, timeout=60)
        self.assertEqual(done.stdout.splitlines()[-2:], ["n3", "n3"], done.stderr)
        self.assertEqual((self.sysroot / knobs.CPU / "cpufreq/boost").read_text().strip(), "0")


class StoredSweeps(Case):
    def test_a_sweep_is_answered_again(self):
        self.assertIn("no sweep", self.rackdyno("fit", "last", status=2).stderr)
        self.write("watts", "100\n")
        swept = self.answer("sweep", "--param", "size=1,2", "--repeat", "1", "--settle", "0s",
                            "--meter", f"file:{self.folder}/watts", "--interval", "10ms",
                            "--perf-regex", r"score: (\S+)", "--",
                            "sh", "-c", "sleep 0.2; echo score: $RACKDYNO_PARAM_SIZE")
        again = self.answer("fit", swept["campaign"], "--pue", "2")
        self.assertEqual(again["best_efficiency"]["setting"], swept["best_efficiency"]["setting"])
        self.assertAlmostEqual(again["best_efficiency"]["power_w"], 200, places=3)
        printed = self.rackdyno("fit", "last", "--format", "csv").stdout
        table = self.answer("fit", self.write("points.csv", printed))
        self.assertEqual([(point["setting"], point["perf"]) for point in table["points"]],
                         [(point["setting"], point["perf"]) for point in swept["points"]])
        self.rackdyno("fit", "last", "--where", "size=1", status=2)
