"""Groups, common starts, loads at once and repeats for a time, and output without end."""
import json
import os
import subprocess
import time
import unittest
from datetime import datetime

from rig import RigCase, wait_until
from support import BUILD, FAKE_NVML, RACKDYNO_NODE, Case, by_target, scored, values

REPEAT = "${RACKDYNO_RUN##*/}"  # ROUND.REPEAT.ATTEMPT
GEMM = {"name": "gpu", "probe": "gpu-gemm", "duration": "10ms", "options": {"size": 70}}


def results(case, pattern="*/*"):
    paths = case.folder.glob(f"rackdyno-data/runs/*/{pattern}/*/result.json")
    return sorted((json.loads(path.read_text()) for path in paths),
                  key=lambda result: (result["target"], result["repeat"], result["attempt"]))


def span(runs):
    """From the start of the first to the end of the last, in seconds."""
    starts = [datetime.fromisoformat(run["time"].replace("Z", "+00:00")).timestamp()
              for run in runs]
    return starts[0], starts[-1] + runs[-1]["elapsed_s"]


class OneMachine(Case):
    def test_bad_keys_are_named(self):
        ramp = {"step": 2, "every": "1s"}
        bad = (({"per": "group"}, 'needs a "size"'), ({"size": 3}, "goes with"),
               ({"per": "group", "size": 1}, "size"), ({"start": True}, '"together"'),
               ({"start": ramp}, 'add "repeat_for"'), ({"start": {"step": 2}}, "every"),
               ({"start": {"wiat": "1s"}}, "wait"), ({"repeat_for": 5}, "repeat_for"),
               ({"per": "all", "start": "together"}, "one command"),
               ({"per": "pair", "at_once": "x"}, "at_once"), ({"at_once": "../x"}, "name"))
        self.plan(scored("good", "true"),
                  *(scored(f"b{i}", "true", **keys) for i, (keys, _) in enumerate(bad)))
        skipped = self.answer("check", "plan.json", "--dry-run", status=2)["skipped"]
        for (_, said), fault in zip(bad, skipped, strict=True):
            self.assertIn(said, fault["reason"])
        self.plan(scored("a", "true", at_once="x"),
                  scored("b", "true", at_once="x", repeat_for="1s"))
        self.assertIn("'a' and 'b'", self.rackdyno("check", "plan.json", status=2).stderr)

    def test_failures_in_a_row_end_it_and_a_sound_second_try_excuses_only_a_plain_run(self):
        once = f"[ {REPEAT} != 1.1.1 ] && echo score: 1"
        self.plan(scored("once", once, repeat_for="1ms"), scored("plain", once), confirm=True)
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual([(found["kind"], found["benchmark"], found["confirmed"])
                          for found in answer["findings"]], [("failed", "once", False)])
        self.plan(scored("burn", f"[ {REPEAT} = 1.2.1 ] && echo score: 1", repeat_for="1h"),
                  repeat=2)
        runs = self.answer("check", "plan.json", status=1)["runs"]
        self.assertEqual([run["status"] for run in runs], ["failed", "ok"] + ["failed"] * 5)
        seen = self.answer("status", "last")["campaigns"][0]
        self.assertEqual((seen["runs_done"], seen["runs"]), (7, 7))
        (self.run_folder(runs[0]) / "result.json").unlink()
        self.assertIn("lacks the results of 1 run", self.rackdyno("resume", status=3).stderr)

    def test_a_job_that_died_under_load_owns_up_when_started_again(self):
        self.plan(scored("burn", "echo score: 1", repeat_for="1ms"),
                  scored("single", "echo score: 1", start="together"))
        self.answer("check", "plan.json")
        (burn,), (single,) = results(self, "burn/*"), results(self, "single/*")
        # What a crash in the second repeat of one, or in the other, leaves behind.
        (status,) = self.folder.glob("rackdyno-data/campaigns/*/jobs/1/status.json")
        stints = json.loads(status.read_text())["stints"]
        self.write(status, {"format_version": 1,
                            "stints": {**stints, "burn/1": {"repeat": 2, "left_ns": 1}}})
        self.run_folder(burn).with_name("1.2.1").mkdir()
        (self.run_folder(single) / "result.json").unlink()
        self.rackdyno("job", status.parent, program=RACKDYNO_NODE)
        self.assertEqual([(run["repeat"], run["status"]) for run in results(self, "burn/*")],
                         [(1, "ok"), (2, "failed"), (3, "ok")])
        self.assertEqual(["crashes" in run["reason"] for run in results(self, "single/*")], [True])

        # A crash after the third repeat's result, and one before the sixth has a folder.
        for repeat in (3, 6):
            self.write(status, {"format_version": 1,
                                "stints": {**stints, "burn/1": {"repeat": repeat, "left_ns": 1}}})
            self.rackdyno("job", status.parent, program=RACKDYNO_NODE)
        self.assertEqual([run["repeat"] for run in results(self, "burn/*")
                          if run["status"] == "failed"], [2, 4, 6])

        # A run whose trace meets a full disk gets no result, though there is room for one.
        full = self.run_folder(burn).with_name("1.9.1")
        full.mkdir()
        (full / "trace.csv").symlink_to("/dev/full")
        self.rackdyno("job", status.parent, "--run=1", "--repeat=9", program=RACKDYNO_NODE,
                      status=3, stdin=subprocess.DEVNULL)
        self.assertFalse((full / "result.json").exists())
        self.assertTrue(status.with_name("no-space").exists())

    def test_it_goes_on_after_a_full_disk(self):
        # The mark is what a worker leaves when a write fails.
        mark = "$(echo $RACKDYNO_PLAN_DIR/rackdyno-data/campaigns/*/jobs/1)/no-space"
        self.plan(scored("burn", f"case {REPEAT} in 1.2.1) touch {mark}; kill -KILL $PPID;; "
                         "1.[12].*) echo score: 1;; esac", repeat_for="1h"))
        self.answer("check", "plan.json", status=1)
        self.assertEqual([(run["repeat"], run["attempt"], run["status"])
                          for run in results(self)[:3]],
                         [(1, 1, "ok"), (2, 2, "ok"), (3, 1, "failed")])

    def use_gpus(self):
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="1",
                        RACKDYNO_CUBLAS=str(BUILD / "fakes" / "libfake_cublas.so"),
                        RACKDYNO_CUDA=str(BUILD / "fakes" / "libfake_cuda.so"))

    def test_an_optional_load_that_stops_working_is_not_excused(self):
        self.use_gpus()
        self.plan({**GEMM, "optional": True, "repeat_for": "1h",
                   "setup": [f"[ {REPEAT} = 1.1.1 ] || unset RACKDYNO_CUDA"]})
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual([(found["kind"], found["severity"]) for found in answer["findings"]],
                         [("untested", "warning")])

    def test_cpu_and_gpus_run_at_once_and_are_no_peers_of_runs_alone(self):
        self.use_gpus()
        # It ends only once the GPU's run, which comes later in the plan, has a result.
        wait = "until ls ../../../../gpu/*/*/result.json || [ -n \"$ALONE\" ]; do sleep 0.05; done"
        self.plan(scored("cpu", f"{wait}; echo score: 1", at_once="burn", time_limit="30s"),
                  {**GEMM, "at_once": "burn"})
        answer = self.answer("check", "plan.json", status=(0, 1))
        self.assertEqual({run["status"] for run in answer["runs"]}, {"ok"})
        self.answer("check", "plan.json", "--benchmark", "cpu", env={"ALONE": "1"})
        self.assertEqual(len({run["definition"] for run in results(self, "cpu/*")}), 2)

    def test_endless_output_is_ended_and_cut_but_not_through_a_link(self):
        data = self.write("data", "")
        os.truncate(data, 65 << 20)
        # Each starts near the limit, in a sparse file.
        out, err, log = (f"truncate -s 63M {file}; yes >>{file}"
                         for file in ("../stdout.txt", "../stderr.txt", "log"))
        deaf = "trap '' TERM; "
        self.plan(scored("out", deaf + out), scored("err", err),
                  scored("setup", "true", setup=[out]),
                  scored("file", deaf + log, output_file="log"),
                  scored("behind", f"({deaf}{out}) & sleep 600"),
                  scored("z-link", f"ln -s {data} log", output_file="log"))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual([run["reason"] for run in answer["runs"][:5]],
                         ["it printed more than 64 MiB; the first 1 MiB is kept"] * 5)
        kept = sum(path.lstat().st_size for path in self.folder.glob("rackdyno-data/runs/**/*"))
        self.assertLess(kept, 8 << 20)
        self.assertEqual(data.stat().st_size, 65 << 20)


class Cluster(RigCase):
    def test_groups_and_all(self):
        count = "echo score: $(srun echo x | wc -l)"
        self.plan(scored("four", count, per="group", size=4, partitions=["cpu"]),
                  scored("all", f"sleep 1.2; {count}", per="all"))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(values(answer, "four"),
                         {"n1+n2+n3+n4": 4, "n5": "untested", "n6": "untested"})
        self.assertEqual(values(answer, "all"), {"n1+n2+n3+n4+n5+n6": 6, "n7+n8": 2})
        self.assertIn("left over", by_target(answer, "four")["n5"]["reason"])
        for target, run in by_target(answer, "all").items():
            nodes, result = target.split("+"), self.result(run)
            self.assertTrue(result["hardware"]["class"].startswith(f"{len(nodes)} nodes with "))
            self.assertEqual([node for node, read in sorted(result["telemetry"]["nodes"].items())
                              if read["elapsed_s"] > 0], nodes)
            self.assertEqual(len(list(self.run_folder(run).glob("state*.json"))), len(nodes))
        self.assertAlmostEqual(by_target(answer, "all")["n7+n8"]["mean_power_w"], 2000, delta=200)
        untested = self.answer("check", "plan.json", "--dry-run")["untested"]
        self.assertEqual([job["nodes"] for job in untested], [["n3"], ["n4"]])

    def test_a_retry_starts_the_failed_group_and_those_left_over_together(self):
        sound = "[ $RACKDYNO_TARGET != n1+n2 -o -e $RACKDYNO_PLAN_DIR/mended ] && echo score: 1"
        self.plan(scored("two", sound, per="group", size=2, start="together", repeat_for="1ms"),
                  nodes="n[1-5]", retest=False, archive=True)
        first = self.answer("check", "plan.json", status=1)
        self.assertEqual(values(first, "two"), {"n1+n2": "failed", "n3+n4": 1, "n5": "untested"})
        self.write("mended", "")
        merged = self.answer("check", "--retry", first["campaign"])
        self.assertEqual(values(merged, "two"), {"n1+n2": 1, "n3+n4": 1, "n3+n5": 1})
        (path,) = self.folder.glob(f"*/campaigns/{merged['campaign']}/starts/two/*/start.json")
        self.assertEqual(json.loads(path.read_text())["nodes"], ["n1", "n2", "n3", "n5"])

    def test_a_ramp_waits_for_set_ups_and_ends_with_all_loaded(self):
        self.plan(scored("burn", "sleep 0.4; echo score: 1", repeat_for="1s",
                         setup=[f"[ $RACKDYNO_TARGET/{REPEAT} != n4/1.1.1 ] || sleep 1"],
                         start={"step": 2, "every": "1s"}), nodes="n[1-4]")
        campaign = self.answer("check", "plan.json", "--detach")["campaign"]
        answer = self.answer("resume", campaign)
        self.assertEqual(sorted(run["id"] for run in answer["runs"]),
                         sorted(run["id"] for run in results(self)))
        (path,) = self.folder.glob("rackdyno-data/campaigns/*/starts/burn/1.1/start.json")
        order = json.loads(path.read_text())
        self.assertEqual(order["nodes"], ["n1", "n2", "n3", "n4"])
        zero, _ = span([{**order, "elapsed_s": 0}])
        for node, delay in (("n1", 0), ("n2", 0), ("n3", 1), ("n4", 1)):
            runs = results(self, f"burn/{node}")
            self.assertGreater(span(runs)[0] - zero, delay - 0.01)
            # The last repeat ends after 2 s, with the writing of its result.
            last = self.run_folder(runs[-1]) / "result.json"
            self.assertGreater(last.stat().st_mtime - zero, 1.5)

    def test_a_busy_node_holds_the_others_up_only_for_the_wait(self):
        other = self.occupy("n2")
        self.plan(scored("burn", "echo score: 1", start={"wait": "1s"}), nodes="n[1-2]")
        check = self.start("check", "plan.json")
        wait_until(lambda: results(self), "n1 has run")
        self.rig.run("scancel", other)
        check.communicate(timeout=60)
        first, late = results(self)
        self.assertIn("only 1 of 2 nodes started together", str(first["warnings"]))
        self.assertIn("too late", str(late["warnings"]))

    def test_a_requeue_repeats_no_result_and_a_cancel_leaves_the_rest_untested(self):
        # Slurm may signal sleep before its shell, which must not go on to a result.
        hold = (f"case {REPEAT} in 1.3.1|1.5.1) touch $RACKDYNO_PLAN_DIR/{REPEAT};"
                " sleep 600 || exit;; esac")
        self.plan(scored("burn", f"{hold}; echo score: 1", repeat_for="1h"), nodes="n1")
        check = self.start("check", "plan.json")
        wait_until((self.folder / "1.3.1").exists, "the third repeat runs")
        (job,) = self.queued("%i")
        self.rig.run("scontrol", "requeue", job)
        wait_until(lambda: self.queued("%T") == ["PENDING"], "it is pending again")
        time.sleep(1.1)  # slurmd refuses a job that restarts in the second in which it was killed.
        self.rig.run("scontrol", "update", f"jobid={job}", "starttime=now")
        wait_until((self.folder / "1.5.1").exists, "the fifth repeat runs")
        self.rig.run("scancel", job)
        check.communicate(timeout=60)
        self.assertEqual([(run["repeat"], run["attempt"], run["status"]) for run in results(self)],
                         [(1, 1, "ok"), (2, 1, "ok"), (3, 2, "ok"), (4, 1, "ok"),
                          (5, 1, "untested"), (6, 1, "untested")])
        self.assertNotEqual(check.returncode, 0)

    def test_a_dry_run_explains_the_ramp(self):
        self.plan(scored("burn", "true", repeat_for="1h", start={"step": 3, "every": "10s"}))
        answer = self.answer("check", "plan.json", "--dry-run")
        self.assertEqual(answer["pacing"],
                         ["'burn' waits up to 10m for 8 nodes, starts 3 every 10s, "
                          "which takes 20s, and then repeats for 1h00m."])
        self.assertEqual(answer["jobs"][0]["time_limit_s"], 600 + 30 + 3600 + 660 + 60)


if __name__ == "__main__":
    unittest.main()
