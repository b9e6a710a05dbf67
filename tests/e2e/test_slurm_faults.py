"""`check` on real Slurm daemons when submissions and jobs go wrong, and with accounting."""
import json
import signal
import subprocess
import time
import unittest

from rig import RigCase, wait_until
from support import by_target, findings, scored, values

SCORE = scored("node", "echo score: 1")
WAIT_FOR_GO = "until [ -e $RACKDYNO_PLAN_DIR/go ]; do sleep 0.1; done"
# Stays in its run until the file "go" appears.
GATED = scored("gated", f"touch $RACKDYNO_PLAN_DIR/in; {WAIT_FOR_GO}; echo score: 1")


class Faults(RigCase):
    def finish(self, child, status):
        out, errors = child.communicate(timeout=120)
        self.assertEqual(child.returncode, status, errors + out)
        return json.loads(out)

    def start_gated(self):
        self.plan(SCORE, GATED, scored("last", "echo score: 1"), nodes="n1")
        child = self.start("check", "plan.json", "--format", "json")
        wait_until((self.folder / "in").exists, "the run has started")
        return child

    def statuses(self, answer):
        return [by_target(answer, name)["n1"]["status"] for name in ("node", "gated", "last")]

    def test_the_token_is_in_the_journal_before_sbatch_is_called(self):
        self.wrap(
            "sbatch",
            "for a; do [[ $a != --job-name=* ]] || token=${a#*=}; done\n"
            'grep -q "\\"$token\\"" rackdyno-data/campaigns/*/journal.jsonl || exit 1\n'
            'exec $real "$@"',
        )
        self.plan(SCORE, nodes="n[1-2]")
        self.assertEqual(values(self.answer("check", "plan.json"), "node"), {"n1": 1, "n2": 1})

    def test_a_submission_with_an_unknown_outcome_is_not_repeated(self):
        self.wrap(
            "sbatch",
            'echo >>calls; $real "$@" >/dev/null\n'
            'echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1',
        )
        self.plan(SCORE, nodes="n1")
        self.assertEqual(values(self.answer("check", "plan.json"), "node"), {"n1": 1})
        self.assertEqual((self.folder / "calls").read_text(), "\n")

    def test_a_refused_job_is_untested_and_the_rest_run(self):
        self.wrap(
            "sbatch",
            '[[ $* != *nodelist=n2* ]] || set -- --constraint=nosuch "$@"\n' 'exec $real "$@"',
        )
        self.plan(SCORE, nodes="n[1-2]")
        answer = self.answer("check", "plan.json", status=3)
        self.assertEqual(values(answer, "node"), {"n1": 1, "n2": "untested"})
        self.assertIn("Invalid feature", by_target(answer, "node")["n2"]["reason"])

    def test_results_come_in_while_squeue_is_down(self):
        self.wrap("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
        self.plan(scored("node", "sleep 3; echo score: 1"), nodes="n1")
        done = self.rackdyno("check", "plan.json", "--format", "json")
        self.assertEqual(values(json.loads(done.stdout), "node"), {"n1": 1})
        self.assertEqual(done.stderr.count("Unable to contact"), 1)

    def test_a_node_drained_while_its_job_waits_is_given_up(self):
        self.occupy("n2")
        self.plan(SCORE, nodes="n[1-2]")
        child = self.start("check", "plan.json", "--format", "json")
        wait_until(lambda: "n2:PENDING" in self.queued("%n:%T"), "our job waits")
        self.drain("n2", "fan")
        answer = self.finish(child, 1)
        self.assertEqual(findings(answer), [("untested", "node", "n2")])
        self.assertIn(
            "while the job waited: it is draining (fan)", answer["findings"][0]["summary"]
        )
        self.assertNotIn("PENDING", self.queued("%T"))

    def test_a_busy_node_is_waited_for_until_the_deadline(self):
        other = self.occupy("n2")
        self.plan(SCORE, nodes="n2")
        answer = self.answer("check", "plan.json", "--deadline", "1s", status=1)
        self.assertIn("deadline", by_target(answer, "node")["n2"]["reason"])
        self.assertEqual(self.queued(), ["other"])
        child = self.start("check", "plan.json", "--format", "json")
        wait_until(lambda: "PENDING" in self.queued("%T"), "our job waits")
        self.rig.run("scancel", other)
        self.assertEqual(values(self.finish(child, 0), "node"), {"n2": 1})

    def test_a_cancelled_job_blames_no_node(self):
        child = self.start_gated()
        self.rig.run("scancel", "--me")
        self.assertEqual(self.statuses(self.finish(child, 3)), ["ok", "untested", "untested"])

    def test_cancel_ends_the_jobs_and_their_follower_and_keeps_what_is_done(self):
        child = self.start_gated()
        self.assertEqual(self.answer("cancel")["state"], "cancelled")
        self.assertEqual(self.statuses(self.finish(child, 3)), ["ok", "untested", "untested"])
        wait_until(lambda: not self.queued(), "the job is gone")

    def test_runs_that_finish_after_the_host_was_killed_are_found(self):
        child = self.start_gated()
        child.kill()
        self.assertEqual(self.rows("SELECT benchmark FROM results"), [("node",)])
        self.write("go", "")
        wait_until(lambda: not self.queued(), "the job has ended")
        self.assertEqual(
            self.rows("SELECT benchmark FROM results ORDER BY 1"),
            [("gated",), ("last",), ("node",)],
        )

    def test_a_requeued_job_repeats_only_what_it_lacks(self):
        child = self.start_gated()
        job = self.queued("%i")[0]
        self.rig.run("scontrol", "requeue", job)
        wait_until(lambda: self.queued("%T") == ["PENDING"], "the job is back in the queue")
        self.write("go", "")
        time.sleep(1.1)  # slurmd refuses a job that restarts in the second in which it was killed.
        self.rig.run("scontrol", "update", f"jobid={job}", "starttime=now")
        self.assertEqual(self.statuses(self.finish(child, 0)), ["ok"] * 3)
        self.assertEqual(
            self.rows("SELECT benchmark, attempt FROM attempts ORDER BY 1"),
            [("gated", 2), ("last", 1), ("node", 1)],
        )

    def test_a_job_that_cannot_reach_the_workspace_says_so(self):
        self.wrap(
            "sbatch",
            'sed -i "s|^cd /|cd /nowhere/|" "${@: -1}"\n'
            'exec $real "${@:1:$#-1}" --output=/dev/null "${@: -1}"',
        )
        self.plan(SCORE, nodes="n1")
        run = by_target(self.answer("check", "plan.json", status=3), "node")["n1"]
        self.assertEqual(run["status"], "untested")
        self.assertIn("file system that the node shares", run["reason"])

    def test_a_lost_gpu_fails_under_its_own_name(self):
        self.env["FAKE_NVML_LOST"] = "1"
        self.plan(scored("gpu", "echo score: 10${CUDA_VISIBLE_DEVICES##*-}", per="gpu"), nodes="n7")
        self.assertEqual(
            values(self.answer("check", "plan.json", status=1), "gpu"),
            {"n7/gpu0": 100, "n7/gpu1": "failed", "n7/gpu2": 102, "n7/gpu3": 103},
        )

    def test_a_gpu_that_is_missing_or_lost_is_a_finding_whatever_the_score(self):
        self.plan(SCORE, nodes="n7")
        answer = self.answer("check", "plan.json", status=1, env={"FAKE_NVML_GPUS": "3"})
        self.assertIn("should have 4 GPUs but shows 3", answer["findings"][0]["summary"])
        self.plan(scored("gpu", "sleep 3; echo score: 1", per="gpu"), nodes="n7")
        answer = self.answer(
            "check",
            "plan.json",
            status=1,
            env={"FAKE_NVML_LOST": "1", "FAKE_NVML_AFTER_MS": "2500"},
        )
        self.assertEqual(findings(answer), [("failed", "gpu", "n7/gpu1")])
        self.assertEqual(by_target(answer, "gpu")["n7/gpu1"]["verdict"], "suspect")

    def test_a_result_that_shows_late_is_waited_for(self):
        self.plan(
            scored("node", "[ $SLURMD_NODENAME = n1 ] || " + WAIT_FOR_GO + "; echo score: 1"),
            nodes="n[1-2]",
        )
        child = self.start("check", "plan.json", "--format", "json")
        wait_until(
            lambda: any(
                '"done"' in path.read_text() for path in self.folder.rglob("journal.jsonl")
            ),
            "n1 is done",
        )
        (result,) = self.folder.rglob("result.json")
        result.rename(self.folder / "hidden")
        self.write("go", "")
        wait_until(lambda: not self.queued(), "both jobs have ended")
        self.assertRaises(subprocess.TimeoutExpired, child.wait, 1)
        (self.folder / "hidden").rename(result)
        self.assertEqual(values(self.finish(child, 0), "node"), {"n1": 1, "n2": 1})

    def test_the_partitions_time_limit_is_no_fault_of_the_node(self):
        self.wrap("sinfo", '$real "$@" | sed s/infinite/1:00/')
        self.wrap("squeue", '$real "$@" | sed s/CANCELLED/TIMEOUT/')
        child = self.start_gated()
        self.rig.run("scancel", "--me")
        answer = self.finish(child, 3)
        self.assertEqual(self.statuses(answer), ["ok", "untested", "untested"])
        self.assertIn("partition's time limit", answer["findings"][0]["summary"])

    def test_a_lost_terminal_cancels_nothing(self):
        child = self.start_gated()
        child.send_signal(signal.SIGHUP)
        child.wait(60)
        self.assertEqual(self.queued("%T"), ["RUNNING"])

    def test_sbatch_arguments_that_would_break_tracking_are_refused(self):
        for argument, words in (
            ("--wait", "--wait"),
            ("-pgpu", '"partitions"'),
            ("nice", "one whole option"),
            ("--nice 5", "one whole option"),
        ):
            self.plan(SCORE, sbatch_args=[argument])
            self.assertIn(words, self.rackdyno("check", "plan.json", status=2).stderr)

    def test_an_option_that_sbatch_does_not_know_is_a_clear_refusal(self):
        self.plan(SCORE, nodes="n1", sbatch_args=["--bogus"])
        (run,) = self.answer("check", "plan.json", status=3)["runs"]
        self.assertIn("unrecognized option '--bogus'", run["reason"])


class Accounting(RigCase):
    accounting = True
    conf = "AccountingStorageEnforce=limits,qos\nMinJobAge=2"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        user = cls.rig.run("id", "-un").strip()
        for words in (
            "add account bench",
            "add qos quick",
            "add qos single MaxSubmitJobsPerUser=1",
            f"add user {user} account=bench",
            f"modify user {user} set qos=normal,quick,single",
        ):
            cls.rig.run("sacctmgr", "-i", *words.split())

    def test_account_qos_and_other_options_reach_slurm(self):
        self.plan(
            scored("node", "echo score: $(squeue -hj $SLURM_JOB_ID -o %y)"),
            nodes="n[1-2]",
            account="bench",
            qos="quick",
            sbatch_args=["--nice=7"],
        )
        self.assertEqual(values(self.answer("check", "plan.json"), "node"), {"n1": 7, "n2": 7})

        def charged():
            return self.rig.run("sacct", "-XnP", "--qos=quick", "-o", "Account,QOS").split()

        wait_until(lambda: charged() == ["bench|quick"] * 2, "sacct lists both jobs")

    def test_a_submit_limit_only_slows_the_campaign(self):
        self.plan(
            scored("node", "sleep 0.5; echo score: 1"),
            nodes="n[1-3]",
            account="bench",
            qos="single",
        )
        done = self.rackdyno("check", "plan.json", "--format", "json")
        self.assertEqual(values(json.loads(done.stdout), "node"), {"n1": 1, "n2": 1, "n3": 1})
        self.assertIn("MaxSubmitJob", done.stderr)

    def test_a_job_that_has_left_the_queue_is_looked_up(self):
        self.wrap("squeue", "until sacct -XnP -o State | grep -q FAILED; do sleep 0.2; done")
        kill_job = "kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat); sleep 30"
        self.plan(scored("node", kill_job), nodes="n1", account="bench")
        run = by_target(self.answer("check", "plan.json", status=1), "node")["n1"]
        self.assertEqual(run["status"], "failed")
        self.assertIn("ended early (FAILED", run["reason"])


if __name__ == "__main__":
    unittest.main()
