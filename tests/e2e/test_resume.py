"""The life of a campaign: detaching, status, resume, cancel and retry."""
import json
import random
import shutil
import signal
import unittest
from pathlib import Path

from dashboard import reading
from killing import JOBS, Trial
from rig import RigCase, wait_until
from support import RACKDYNO, Case, by_target, findings, scored, values

GATED = "touch $RACKDYNO_PLAN_DIR/began; until [ -e $RACKDYNO_PLAN_DIR/go ]; do sleep 0.05; done; "


class Campaigns:
    def status(self, *args):
        return self.answer("status", *args)["campaigns"][-1]

    def stored(self, campaign, name):
        return self.folder / "rackdyno-data" / "campaigns" / campaign / name

    def await_gate(self):
        wait_until((self.folder / "began").exists, "the gated run has begun")


class OnThisMachine(Campaigns, Case):
    def gated_plan(self):
        self.plan(scored("quick", "echo score: 1"),
                  scored("gated", GATED + "echo score: 2", time_limit="1m"))

    def test_one_follower_at_a_time_and_an_interrupt_stops_the_load(self):
        self.assertEqual(self.answer("status")["campaigns"], [])
        self.assertIn("no workspace", self.rackdyno("status", "--dir", "typo").stderr)
        for words in (["resume"], ["cancel"], ["status", "last"]):
            self.assertIn("no workspace", self.rackdyno(*words, status=2).stderr)
        self.gated_plan()
        child = self.start("check", "plan.json", "--format", "json")
        self.await_gate()
        seen = self.status()
        self.assertEqual((seen["state"], seen["follower"]["pid"], seen["runs_done"], seen["runs"]),
                         ("running", child.pid, 1, 2))
        self.assertIn(f"process {child.pid} on {seen['follower']['host']}",
                      self.rackdyno("resume", status=3).stderr)
        self.assertIn("has not finished",
                      self.rackdyno("check", "--retry", "last", status=2).stderr)
        child.send_signal(signal.SIGINT)
        answer = json.loads(child.communicate(timeout=60)[0])
        self.assertEqual((child.returncode, findings(answer)[0][:2]), (3, ("untested", "gated")))
        self.assertEqual(self.status()["state"], "cancelled")

        self.write("go", "")
        again = self.answer("check", "--retry", answer["campaign"])
        self.assertEqual({run["benchmark"]: run["id"].split("/")[0] for run in again["runs"]},
                         {"quick": answer["campaign"], "gated": again["campaign"]})
        self.assertEqual((again["findings"], again["retry_of"]), ([], [answer["campaign"]]))
        # The first id leads to the latest retry, which leaves nothing to do.
        self.assertEqual(self.answer("check", "--retry", answer["campaign"]), again)

    def test_a_detached_check_keeps_its_options_and_yields_to_another_host(self):
        self.plan(scored("bad", "false"), scored("other", "false"), {"name": "broken"})
        left = self.answer("check", "plan.json", "--detach", "--fail-on", "none", "--repeat", "2",
                           "--benchmark", "bad", "--archive")
        self.assertEqual((left["state"], left["runs"]), ("unattended", 2))
        lock = self.stored(left["campaign"], "follower.lock")
        lock.write_text(json.dumps({"host": "login9", "pid": 77}))
        self.assertIn("process 77 on login9", self.rackdyno("resume", status=3).stderr)
        lock.write_text("")
        self.write("plan.json", "no plan")
        answer = self.answer("resume")
        self.assertEqual([run["status"] for run in answer["runs"]], ["failed"] * 2)
        self.assertIn(".tar.zst", self.rackdyno("resume", "--fail-on", "failed", status=1).stdout)

    def test_an_unfinished_campaign_of_the_released_format_can_only_be_cancelled(self):
        self.plan(scored("bad", "test -e $RACKDYNO_PLAN_DIR/go && echo score: 1"))
        old = self.answer("check", "plan.json", status=1)["campaign"]
        for name in ("plan.json", "placement.json", "finished.json", "verdict.json"):
            self.stored(old, name).unlink()
        seen = self.status()
        self.assertEqual((seen["state"], seen["resumable"]), ("unattended", False))
        self.assertIn("earlier release", self.rackdyno("resume", status=2).stderr)
        self.assertEqual(self.answer("cancel")["state"], "cancelled")
        self.assertIn("PLAN", self.rackdyno("check", "--retry", old, status=2).stderr)
        self.write("go", "")
        self.assertEqual(self.answer("check", "plan.json", "--retry", old)["findings"], [])

    def test_a_lost_benchmark_or_result_does_not_pass_for_health(self):
        self.plan(scored("bad", "false"), scored("good", "echo score: 1"))
        first = self.answer("check", "plan.json", status=1)
        self.plan(scored("bad", "false"), scored("good", "echo score: 1", features=["gone"]))
        self.assertIn("'good' cannot be judged",
                      self.rackdyno("check", "plan.json", "--retry", "last", status=2).stderr)
        shutil.rmtree(self.run_folder(by_target(first, "bad").popitem()[1]))
        for command in (["resume"], ["check", "--retry", "last"]):
            [told] = self.answer(*command, status=3)["left_out"]
            self.assertIn("lacks the results of 1 run;", told)

    def test_a_damaged_campaign_is_refused_by_name_and_can_be_cancelled(self):
        self.gated_plan()
        campaign = self.answer("check", "plan.json", "--detach")["campaign"]
        self.addCleanup(self.write, "go", "")
        self.await_gate()
        self.stored(campaign, "placement.json").write_text('{"jobs": [{"round": 1}]}')
        self.assertIn("placement.json", self.rackdyno("resume", status=2).stderr)
        self.assertEqual(self.answer("cancel")["state"], "cancelled")
        wait_until(lambda: not running_in(self.folder), "the job has been stopped")
        self.assertIn(f"Left out: campaign {campaign} was cancelled with no record",
                      self.rackdyno("check", "--retry", campaign, status=3).stdout)

    def test_a_sweep_shows_and_is_cancelled_and_resumed(self):
        (self.sysroot / "proc").mkdir()
        (self.sysroot / "proc/stat").symlink_to("/proc/stat")
        child = self.start("sweep", "--param", "size=1,2", "--repeat", "1", "--warm-up", "0",
                           "--settle", "0s", "--meter", "estimate:10,100",
                           "--", "sh", "-c", GATED + "sleep 0.2")
        self.await_gate()
        seen = self.status()
        self.assertEqual((seen["kind"], seen["state"]), ("sweep", "running"))
        self.assertEqual((seen["round"], seen["runs_done"], seen["runs"]), (None, 0, 2))
        self.assertIn(": 0 of 2 runs done.", self.rackdyno("status").stdout)
        self.assertEqual(self.answer("cancel")["state"], "cancelled")
        self.assertEqual(child.wait(timeout=60), 3)
        self.write("go", "")
        self.rackdyno("resume", "last")
        seen = self.status()
        self.assertEqual((seen["state"], seen["runs_done"], seen["runs"]), ("finished", 2, 2))
        self.assertNotIn("--retry", self.rackdyno("status", "last").stdout)


def running_in(folder):
    """Whether some process names the folder on its command line."""
    def names_it(path):
        try:
            return str(folder).encode() in path.read_bytes()
        except OSError:
            return False
    return any(map(names_it, Path("/proc").glob("[0-9]*/cmdline")))


class OnSlurm(Campaigns, RigCase):
    node_count = 7

    def test_an_interrupt_leaves_the_jobs_and_the_deadline_counts_on(self):
        self.occupy("n2")
        self.plan(scored("gated", GATED + "echo score: 2"), nodes="n[1-2]")
        child = self.start("check", "plan.json", "--deadline", "1h")
        self.await_gate()
        wait_until(lambda: len(self.queued()) == 3, "both jobs are submitted")
        child.send_signal(signal.SIGINT)
        said = child.communicate(timeout=60)[1]
        campaign = self.status()["campaign"]
        self.assertEqual((child.returncode, len(self.queued())), (3, 3))
        for words in ("Still queued: 1 job, on n2", "Still running: 1 job, on n1",
                      f"rackdyno resume {campaign}", f"rackdyno cancel {campaign}"):
            self.assertIn(words, said)
        description = self.stored(campaign, "campaign.json")
        description.write_text(json.dumps({**json.loads(description.read_text()),
                                           "started": "2020-01-01T00:00:00Z"}))
        self.write("go", "")
        answer = self.answer("resume", campaign, status=1)
        self.assertEqual(values(answer, "gated"), {"n1": 2, "n2": "untested"})
        self.assertIn("deadline of 1h", answer["findings"][0]["summary"])

    def test_cancel_fails_while_slurm_does_not_and_then_empties_the_queue(self):
        self.occupy("n2")
        self.plan(scored("node", "echo score: 1"), nodes="n2")
        self.assertEqual(self.answer("check", "plan.json", "--detach")["jobs"]["queued"], 1)
        self.wrap("scancel",
                  '[ -e go ] && exec "$real" "$@"; echo "scancel: no contact" >&2; exit 1')
        self.rackdyno("cancel", status=3)
        self.assertEqual(self.status()["state"], "unattended")
        self.write("go", "")
        # The request stands, also for one who only came to submit.
        answer = self.answer("resume", "--detach", status=3)
        self.assertEqual(values(answer, "node"), {"n2": "untested"})
        self.assertEqual((self.status()["state"], self.queued()), ("cancelled", ["other"]))

    def test_a_retry_runs_only_what_is_wanting_and_judges_it_against_the_rest(self):
        tally = "echo $RACKDYNO_RUN >> $RACKDYNO_PLAN_DIR/starts; "
        node = "case $SLURMD_NODENAME in n5) echo score: 50;; " \
               "n2) test -e $RACKDYNO_PLAN_DIR/go && echo score: 100;; *) echo score: 100;; esac"
        self.plan(scored("node", tally + node), scored("pair", tally + "echo score: 9", per="pair"),
                  nodes="n[1-5]")
        self.rig.run("scontrol", "update", "nodename=n5", "state=drain", "reason=repair")
        try:
            first = self.answer("check", "plan.json", status=1)
        finally:
            self.rig.run("scontrol", "update", "nodename=n5", "state=undrain")
        wait_until(lambda: self.rig.run("sinfo", "-h", "-n", "n5", "-p", "cpu", "-o", "%t").split()
                   == ["idle"], "n5 is back in service")
        self.write("go", "")
        self.write("starts", "")
        (self.folder / "plan.json").unlink()
        self.answer("check", "--retry", first["campaign"], "--nodes", "n2")
        merged = self.answer("check", "--retry", first["campaign"], status=1)
        self.assertEqual(sorted(run.split("/")[1:3] for run in
                                (self.folder / "starts").read_text().split()),
                         [["node", "n2"], ["node", "n5"], ["pair", "n1+n5"]])
        self.assertEqual(values(merged, "node"), {f"n{i}": 100 for i in range(1, 5)} | {"n5": 50})
        self.assertEqual(values(merged, "pair"), {"n1+n2": 9, "n3+n4": 9, "n1+n5": 9})
        self.assertEqual(findings(merged), [("outlier", "node", "n5")])

    def test_kills_deleted_databases_and_a_reader_cost_no_result_and_double_none(self):
        trial = Trial(RACKDYNO, self.env, self.folder / "trial")
        draw = random.Random(8)
        for lines in (1, 5, 3 * JOBS - 2):
            trial.kill(lines, draw.uniform(0, 0.02))
            trial.delete_databases()
        trial.answer("query", "SELECT 1")
        with reading(trial.workspace / "results.db") as number:
            before = number("SELECT count(*) FROM attempts")
            trial.finish()
            self.assertEqual(number("SELECT count(*) FROM attempts"), before)


if __name__ == "__main__":
    unittest.main()
