"""`check` on this machine: plans, metrics, set-up, and what a run may and may not do."""
import hashlib
import json
import os
import pty
import subprocess
import unittest
from pathlib import Path

from support import FAKE_NVML, RACKDYNO, Case, by_target, findings, scored, values


class Local(Case):
    def runs(self, *benchmarks, status=0, **more):
        self.plan(*benchmarks, **more)
        answer = self.answer("check", "plan.json", status=status)
        return {run["benchmark"]: run for run in answer["runs"]}


class Metrics(Local):
    def test_several_metrics_by_regex_and_script(self):
        run = self.runs(
            {
                "name": "many",
                "command": r"printf 't 3\r\nt 9\r\nt 6\r\n'; echo rate=1.5e3 >&2",
                "metrics": [
                    {"name": "last", "regex": r"^t (\d+)$", "unit": "s"},
                    {"name": "max", "regex": r"t (\d+)", "match": "max"},
                    {"name": "stderr", "regex": r"rate=(\S+)"},
                    {"name": "lines", "script": "wc -l", "better": "neither"},
                ],
            }
        )["many"]
        self.assertEqual(
            [(m["name"], m["value"], m["better"]) for m in run["metrics"]],
            [
                ("last", 6, "lower"),
                ("max", 9, "higher"),
                ("stderr", 1500, "higher"),
                ("lines", 3, "neither"),
            ],
        )

    def test_no_number_is_a_failure_with_the_tail_never_a_zero(self):
        def script(name, code):
            return {
                "name": name,
                "command": "echo text",
                "metrics": [{"name": "m", "script": code}],
            }

        runs = self.runs(
            scored("none", "seq 100; echo the end"),
            scored("nan", "echo score: nan"),
            scored("comma", "echo score: 1,234"),
            script("silent", "true"),
            script("words", "cat"),
            script("broken", "echo 5; echo why >&2; exit 3"),
            scored("exit", "echo score: 5; exit 4"),
            scored("lost", "./nothing"),
            scored("nofile", "echo score: 5", output_file="out.txt"),
            status=1,
        )
        reasons = {
            "none": "nothing in the output matches",
            "nan": "'nan' is not",
            "comma": "'1,234' is not",
            "silent": "printed nothing",
            "words": "'text' is not",
            "broken": "status 3: why",
            "exit": "status 4",
            "lost": '"inputs"',
            "nofile": "did not write",
        }
        for name, words in reasons.items():
            self.assertEqual((runs[name]["status"], runs[name]["metrics"]), ("failed", []))
            self.assertIn(words, runs[name]["reason"])
        self.assertTrue(runs["none"]["output_tail"].endswith("99\n100\nthe end"))
        self.assertEqual(self.rows("SELECT count(*) FROM results"), [(0,)])

    def test_a_command_without_metrics_is_timed(self):
        run = self.runs({"name": "nap", "command": "sleep 0.3"})["nap"]
        self.assertEqual((run["metrics"][0]["name"], run["metrics"][0]["unit"]), ("elapsed", "s"))
        self.assertGreaterEqual(run["metrics"][0]["value"], 0.3)

    def test_expect(self):
        self.plan(
            scored("met", "echo score: 290", expect={"min": 290}),
            scored("low", "echo score: 232", expect={"min": 290}),
            scored("free", "echo score: 1"),
            {
                "name": "late",
                "command": "echo 12",
                "metrics": [{"name": "t", "regex": "(.+)", "unit": "us", "expect": {"max": 10}}],
            },
        )
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(
            {run["benchmark"]: run["verdict"] for run in answer["runs"]},
            {"met": "healthy", "low": "suspect", "free": "unjudged", "late": "suspect"},
        )
        self.assertEqual(
            [(f["kind"], f["deviation_pct"]) for f in answer["findings"]],
            [("expectation", -20)] * 2,
        )


class Runs(Local):
    def test_set_up_inputs_and_environment(self):
        self.write("plans/data/HPL.dat", "score: 4")
        self.write(
            "plans/plan.json",
            {
                "repeat": 2,
                "benchmarks": [
                    scored(
                        "hpl",
                        'mv HPL.dat out; echo "$(twice $N)$(ulimit -n)" >>out',
                        inputs=["data/HPL.dat"],
                        setup=["twice() { echo $1$1; }", "ulimit -n 123"],
                        env={"N": 7},
                        output_file="out",
                    )
                ],
            },
        )
        answer = self.answer("check", "plans/plan.json")
        self.assertEqual([run["metrics"][0]["value"] for run in answer["runs"]], [477123] * 2)
        self.assertEqual((self.folder / "plans/data/HPL.dat").read_text(), "score: 4")

    def test_the_set_up_is_not_measured_and_its_failure_is_named(self):
        runs = self.runs(
            scored("slow", "echo score: 1", setup="date +%s.%N >t; sleep 1"),
            scored("bad", "echo score: 1", setup=["echo no module >&2; false", "true"]),
            status=1,
        )
        set_up_at = float((self.run_folder(runs["slow"]) / "work" / "t").read_text())
        ((started,),) = self.rows("SELECT epoch(time) FROM runs WHERE benchmark = 'slow'")
        self.assertGreater(started - set_up_at, 0.99)
        self.assertIn("the set-up exited with status 1", runs["bad"]["reason"])
        self.assertIn("no module", runs["bad"]["output_tail"])

    def test_unchanged_inputs_are_not_kept_for_every_run(self):
        self.write("a", "1")
        self.write("b", "2")
        run = self.runs(scored("x", "echo 3 >b; echo score: $(cat a)", inputs=["a", "b"]))["x"]
        self.assertEqual(os.listdir(self.run_folder(run) / "work"), ["b"])

    def test_nothing_that_a_run_started_outlives_it(self):
        stubborn = "setsid bash -c 'trap \"\" TERM; echo $$ >pid; sleep 600' & sleep 0.5"
        runs = self.runs(
            scored("daemon", f"{stubborn}; echo score: 1"),
            scored("hang", f"{stubborn}; sleep 600", time_limit="1s"),
            status=1,
        )
        self.assertEqual((runs["daemon"]["status"], runs["hang"]["status"]), ("ok", "timeout"))
        for run in runs.values():
            pid = (self.run_folder(run) / "work" / "pid").read_text().strip()
            self.assertFalse(Path("/proc", pid).exists())

    def test_endless_output_and_a_killed_worker_cost_one_run_each(self):
        runs = self.runs(
            scored("flood", "yes"),
            scored("killer", "kill -KILL $PPID; sleep 600"),
            scored("fine", "echo score: 1"),
            status=1,
        )
        self.assertIn("64 MiB", runs["flood"]["reason"])
        self.assertEqual((self.run_folder(runs["flood"]) / "stdout.txt").stat().st_size, 1 << 20)
        self.assertIn("signal 9", runs["killer"]["reason"])
        self.assertEqual(runs["fine"]["status"], "ok")

    def test_hostile_output_stays_text(self):
        self.plan(scored("odd", r"printf '=cmd()\033[2J\xff\0 end'; false"))
        self.assertIn("=cmd()?[2J?? end", self.rackdyno("check", "plan.json", status=1).stdout)

    def test_findings_of_one_target_that_are_printed_as_one_keep_their_ids(self):
        self.plan(*(scored(name, "echo score: 1", per="pair") for name in "ab"))
        self.assertRegex(self.rackdyno("check", "plan.json", status=1).stdout,
                         r"untested: \S+ in a, b: .*\n +in a \[f-\w+\]\n +in b \[f-\w+\]\n")

    def test_without_a_meter_there_are_results_and_a_reason(self):
        run = self.runs(scored("x", "echo score: 1"))["x"]
        self.assertEqual((run["status"], run["energy_j"], run["mean_power_w"]), ("ok", None, None))
        self.assertIn("rapl", run["energy_reason"])
        text = self.rackdyno("check", "plan.json").stdout
        self.assertRegex(text, r"no energy: no energy meter could be read\.\n {6}\w")
        self.assertNotRegex(text, r"\n {6}.{95}")

    def test_a_run_has_its_energy_and_hardware(self):
        zone = "sysroot/sys/class/powercap/intel-rapl:0"
        self.write(f"{zone}/name", "package-0\n")
        self.write(f"{zone}/max_energy_range_uj", "262143328850\n")
        counter = self.write(f"{zone}/energy_uj", "10000000\n")
        self.write("sysroot/proc/cpuinfo", "processor\t: 0\nmodel name\t: Test CPU 9000\n")
        self.write("sysroot/proc/meminfo", "MemTotal:       263000000 kB\n")
        self.runs(
            scored(
                "x",
                f"sleep 0.3; echo 52000000 1<>{counter}; sleep 0.3; echo score: 1",
                setup=f"echo 20000000 1<>{counter}",
            )
        )
        self.assertEqual(
            self.rows("SELECT energy_j, scopes, cpu_model, memory_bytes FROM runs"),
            [(32, "package", "Test CPU 9000", 263000000 * 1024)],
        )

    def test_a_run_keeps_the_state_that_its_set_up_made(self):
        self.write("sysroot/proc/sys/kernel/osrelease", "6.1.0-test\n")
        program = self.write("bin/solver", "#!/bin/sh\necho score: 1\n", executable=True)
        self.env["API_TOKEN"] = "hunter2"
        setup = ["export LOADEDMODULES=gcc/13:solver/2", "BIN=$RACKDYNO_PLAN_DIR/bin", "set -u"]
        first = self.runs(scored("x", 'env "${BIN}/solver" ${UNSET:-}', setup=setup))["x"]
        text = (self.run_folder(first) / "state.json").read_text()
        state = json.loads(text)["state"]
        self.assertEqual(
            state["program.solver.sha256"], hashlib.sha256(program.read_bytes()).hexdigest()
        )
        for words in ("solver/2", "6.1.0-test"):
            self.assertIn(words, text)
        self.assertNotIn("hunter2", text)

        self.write("bin/solver", "#!/bin/sh\necho score: 2\n")
        second = by_target(self.answer("check", "plan.json"), "x").popitem()[1]
        lines = self.rackdyno(
            "state", "diff", first["id"], second["id"], "--format", "csv", status=1
        ).stdout.splitlines()
        self.assertEqual([line.split(",")[0] for line in lines[1:]], ["program.solver.sha256"])

    def test_error_counters_are_read_around_each_run(self):
        errors = self.write("errors", "")
        self.env.update(
            RACKDYNO_NVML=str(FAKE_NVML),
            FAKE_NVML_GPUS="1",
            FAKE_NVML_ECC_UNCORRECTED="3",
            FAKE_NVML_ERRORS_FILE=str(errors),
        )
        self.plan(
            scored("bad", f"echo >>{errors}; echo score: 1", per="gpu"),
            scored("good", "echo score: 1", per="gpu"),
        )
        answer = self.answer("check", "plan.json", status=1)
        runs = {run["benchmark"]: run for run in answer["runs"]}
        rises = {
            name: self.result(run)["telemetry"]["errors"]["gpu0.ecc_uncorrected"]
            for name, run in runs.items()
        }
        self.assertEqual(rises, {"bad": 3, "good": 0})
        self.assertIn("the error counter gpu0.ecc_uncorrected rose by 3", runs["bad"]["warnings"])

    def test_a_gpu_run_is_bound_to_its_numa_node(self):
        allowed = sorted(os.sched_getaffinity(0))
        if len(allowed) < 2:
            self.skipTest("needs two CPUs")
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="2")
        for k, cpu in enumerate((allowed[1], allowed[0])):
            self.write(
                f"sysroot/sys/bus/pci/devices/0000:{0x1a + 0x10 * k:x}:00.0/numa_node", f"{k}\n"
            )
            self.write(f"sysroot/sys/devices/system/node/node{k}/cpulist", f"{cpu}\n")
        self.plan(
            scored(
                "x", "echo score: $(grep Cpus_allowed_list /proc/self/status | cut -f2)", per="gpu"
            )
        )
        self.assertEqual(
            list(values(self.answer("check", "plan.json"), "x").values()), [allowed[1], allowed[0]]
        )

    def test_a_pair_cannot_be_tested_on_one_machine(self):
        self.plan(scored("link", "echo score: 1", per="pair"))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual([kind for kind, _, _ in findings(answer)], ["untested"])

    def test_no_plan_runs_the_built_in_suite(self):
        answer = self.answer("check", "--benchmark", "cpu")
        (run,) = by_target(answer, "cpu").values()
        self.assertEqual((run["verdict"], run["metrics"][0]["unit"]), ("unjudged", "GFLOP/s"))

    def test_progress_shows_on_a_terminal_only(self):
        self.plan(scored("a", "echo score: 1"), scored("b", "sleep 1; echo score: 1"))
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        subprocess.run(
            [RACKDYNO, "check", "plan.json"],
            cwd=self.folder,
            stderr=theirs,
            check=True,
            env={**self.env, "TERM": "xterm"},
            stdout=subprocess.DEVNULL,
        )
        os.close(theirs)
        self.assertIn("1/2 runs; jobs: 1 running", os.read(ours, 65536).decode())
        self.assertEqual(self.rackdyno("check", "plan.json").stderr, "")

    def test_csv_has_a_row_for_each_result(self):
        self.plan(scored("a", "echo score: 1.23456789"), scored("b", "false"))
        lines = self.rackdyno("check", "plan.json", "--format", "csv", status=1).stdout.splitlines()
        self.assertEqual(
            [line.split(",")[3:8] for line in lines],
            [
                ["status", "verdict", "metric", "value", "unit"],
                ["ok", "unjudged", "score", "1.23456789", "GFLOP/s"],
                ["failed", "suspect", "", "", ""],
            ],
        )


class Plans(Local):
    def test_one_bad_benchmark_is_skipped_and_the_rest_run(self):
        self.plan({"name": "typo", "comand": "true"}, scored("good", "echo score: 1"))
        done = self.rackdyno("check", "plan.json", "--format", "json", status=2)
        self.assertIn("plan.json: benchmarks[0].comand: unknown key", done.stderr)
        self.assertIn("did you mean 'command'?", done.stderr)
        answer = json.loads(done.stdout)
        self.assertEqual([run["status"] for run in answer["runs"]], ["ok"])
        self.assertEqual([item["benchmark"] for item in answer["skipped"]], ["typo"])
        self.rackdyno("check", "plan.json", "--benchmark", "good")

    def test_a_bad_plan_writes_nothing(self):
        for contents, words in (
            ('{"benchmarks": [\n{"probe": "triad"},]}', "plan.json:2:20"),
            ("", "empty"),
            ("[]", "one JSON object"),
            ("{}", "there are none"),
            ('{"a": 1, "a": 2}', "duplicate"),
            ("{}".encode("utf-16"), "UTF-16"),
            ('{"format_version": 2}', "upgrade rackdyno"),
            ('{"partition": "a"}', "did you mean 'partitions'?"),
            ('{"benchmarks": [{"probe": "nope"}]}', "nothing left to run"),
        ):
            self.write("plan.json", contents)
            self.assertIn(words, self.rackdyno("check", "plan.json", status=2).stderr)
        self.assertIn("rackdyno init", self.rackdyno("check", "none.json", status=2).stderr)
        self.assertIn(
            "--scheduler slurm", self.rackdyno("check", "--partition", "a", status=2).stderr
        )
        self.assertFalse((self.folder / "rackdyno-data").exists())

    def test_without_slurm_init_plans_for_this_machine(self):
        self.env["PATH"] = str(self.sysroot)
        self.assertEqual(self.answer("init")["scheduler"], "local")
        self.assertEqual(len(self.answer("check", "plan.json", "--dry-run")["jobs"]), 1)
        self.assertIn("sinfo", self.rackdyno("check", "--scheduler", "slurm", status=3).stderr)

    def test_an_input_that_holds_the_workspace_is_refused(self):
        self.write("data/x", "")
        self.plan(scored("x", "true", inputs=["data"]))
        self.assertIn(
            "holds the workspace",
            self.rackdyno("check", "plan.json", "--dir", "data/w", status=2).stderr,
        )


if __name__ == "__main__":
    unittest.main()
