"""How `check` shares a real Slurm queue: its cap, its order, its time-outs and its receipts."""
import json
import os
import signal
import unittest

from rig import RigCase, wait_until
from support import scored, values

SCORE = scored("node", "echo score: 1")
NOTE_NODE = "for a; do [[ $a != --nodelist=* ]] || echo ${a#*=} >>calls; done\n"


class Neighbour(RigCase):
    node_count = 4

    def calls(self):
        path = self.folder / "calls"
        return path.read_text().split() if path.exists() else []

    def campaign(self):
        (folder,) = (self.folder / "rackdyno-data" / "campaigns").iterdir()
        return folder

    def test_idle_nodes_come_first_and_the_cap_holds_the_rest_back(self):
        others = [self.occupy("n1"), self.occupy("n2")]
        self.wrap("sbatch", NOTE_NODE + 'exec $real "$@"')
        self.wrap("squeue", 'grep -qs n1 calls && touch polled; exec $real "$@"')
        self.plan(SCORE, nodes="n[1-3]", max_queued=1)
        child = self.start("check", "plan.json", "--format", "json")
        wait_until((self.folder / "polled").exists, "the queue is polled while n1's job waits")
        self.assertEqual(self.calls(), ["n3", "n1"])
        self.rig.run("scancel", *others)
        out, errors = child.communicate(timeout=120)
        self.assertEqual(values(json.loads(out), "node"), {"n1": 1, "n2": 1, "n3": 1}, errors)
        self.assertEqual(self.calls(), ["n3", "n1", "n2"])

    def test_an_sbatch_that_hangs_after_queueing_is_ended_and_not_repeated(self):
        self.wrap("sbatch", NOTE_NODE + '$real "$@" >/dev/null; sleep 300')
        self.plan(SCORE, nodes="n1")
        done = self.rackdyno("check", "plan.json", "--format", "json",
                             env={"RACKDYNO_SLURM_TIMEOUT": "3s"})
        self.assertIn("sbatch did not answer in 3s", done.stderr)
        self.assertEqual(values(json.loads(done.stdout), "node"), {"n1": 1})
        self.assertEqual(self.calls(), ["n1"])

    def test_a_wrapper_that_fails_after_queueing_is_not_repeated(self):
        self.wrap("sbatch", NOTE_NODE + '$real "$@"; [ -e once ] && exit; touch once\n'
                  "echo 'fork: Resource temporarily unavailable' >&2; exit 1")
        self.plan(SCORE, nodes="n1")
        self.assertEqual(values(self.answer("check", "plan.json"), "node"), {"n1": 1})
        self.assertEqual(self.calls(), ["n1"])
        self.assertNotIn('"waiting"', (self.campaign() / "journal.jsonl").read_text())

    def test_a_query_that_hangs_is_ended(self):
        self.wrap("sinfo", "sleep 300")
        self.plan(SCORE)
        for limit, status, words in (("100ms", 3, "sinfo did not answer in time"),
                                     ("5", 2, "RACKDYNO_SLURM_TIMEOUT")):
            done = self.rackdyno("check", "plan.json", status=status,
                                 env={"RACKDYNO_SLURM_TIMEOUT": limit})
            self.assertIn(words, done.stderr)

    def kill_while_submitting(self, ending):
        """Leaves an sbatch that has not reached Slurm, and goes on once the file "go" appears."""
        self.wrap("sbatch", NOTE_NODE + '[ ! -e go ] || exec $real "$@"\n'
                  f"until [ -e go ]; do sleep 0.05; done; {ending}")
        self.plan(SCORE, nodes="n1")
        child = self.start("check", "plan.json")
        wait_until(self.calls, "sbatch has started")
        child.kill()
        child.wait()

    def test_an_sbatch_that_outlives_the_check_is_waited_for(self):
        self.kill_while_submitting('exec $real "$@"')
        self.wrap("squeue", '$real "$@"; touch go')
        self.assertEqual(values(self.answer("resume", self.campaign().name), "node"), {"n1": 1})
        self.assertEqual(self.calls(), ["n1"])

    def test_a_job_that_was_never_sent_is_submitted_despite_a_torn_journal(self):
        self.kill_while_submitting("exit 1")
        receipt = self.campaign() / "jobs" / "1" / "receipt"
        os.killpg(int(receipt.read_text()), signal.SIGKILL)
        receipt.unlink()  # as if the check had died just before it started sbatch
        with open(self.campaign() / "journal.jsonl", "a", encoding="utf-8") as journal:
            journal.write('{"format_version":1,"jo')
        self.write("go", "")
        self.assertEqual(values(self.answer("resume", self.campaign().name), "node"), {"n1": 1})
        lines = (self.campaign() / "journal.jsonl").read_text().splitlines()
        self.assertEqual([json.loads(line)["state"] for line in lines[2:5]],
                         ["waiting", "submitting", "queued"])

    def test_a_job_that_a_full_disk_ended_is_submitted_again(self):
        self.meet_a_full_disk("$(cut -d' ' -f4 /proc/$PPID/stat)")

    def test_a_run_that_a_full_disk_ended_has_not_failed_though_there_is_room_again(self):
        self.meet_a_full_disk("$PPID")

    def meet_a_full_disk(self, victim):
        # The mark is what the job leaves when a write fails; bench/slurm-faults fills a real disk.
        self.plan(scored("node", "cd $RACKDYNO_PLAN_DIR; if mkdir once; then"
                         " touch $(echo rackdyno-data/campaigns/*/jobs/1)/no-space;"
                         f" kill -KILL {victim}; sleep 30; fi;"
                         " echo score: 1"), nodes="n1")
        self.assertEqual(values(self.answer("check", "plan.json"), "node"), {"n1": 1})
        self.assertEqual(self.rows("SELECT attempt FROM attempts"), [(2,)])


if __name__ == "__main__":
    unittest.main()
