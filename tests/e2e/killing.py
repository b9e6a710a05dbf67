"""Killing a campaign at a chosen moment, resuming it, and counting what came of it."""
import json
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing

NODES = ["n1", "n2", "n3", "n4"]
# Every start leaves a line, so a run that is made twice shows even if only one result is kept.
TALLY = 'echo "$RACKDYNO_RUN" >> "$RACKDYNO_PLAN_DIR/starts"; '
SCORE = [{"name": "score", "regex": r"score: (\S+)", "better": "higher"}]
# n3 fails its second benchmark, so that there is a second round.
PLAN = {"scheduler": "slurm", "nodes": "n[1-4]", "confirm": True, "max_queued": 3, "benchmarks": [
    {"name": "first", "command": TALLY + "cat score.txt", "inputs": ["score.txt"],
     "metrics": SCORE},
    {"name": "second", "command": TALLY + '[ $SLURMD_NODENAME != n3 ] && echo score: 7',
     "metrics": SCORE}]}
EXPECTED = sorted([("first", node, 1, "ok") for node in NODES]
                  + [("second", node, 1, "failed" if node == "n3" else "ok") for node in NODES]
                  + [("second", "n3", 2, "failed")])
JOBS = 5


class Trial:
    """One campaign of PLAN in a folder of its own."""

    def __init__(self, program, env, folder):
        self.program, self.env, self.folder = str(program), env, folder
        self.workspace = folder / "rackdyno-data"
        folder.mkdir(parents=True)
        (folder / "plan.json").write_text(json.dumps(PLAN))
        (folder / "score.txt").write_text("score: 5\n")

    def answer(self, *args, status=0):
        done = subprocess.run([self.program, *args, "--format", "json"], cwd=self.folder,
                              env=self.env, capture_output=True, text=True, timeout=300,
                              check=False)
        assert done.returncode == status, f"{args}: status {done.returncode}\n{done.stderr}"
        return json.loads(done.stdout)

    def command(self):
        """`check` until there is a campaign; from then on `resume`, without the plan."""
        if not list(self.workspace.glob("campaigns/*/campaign.json")):
            return ["check", "plan.json"]
        for name in ("plan.json", "score.txt"):
            (self.folder / name).unlink(missing_ok=True)
        return ["resume"]

    def journal(self):
        return [line for path in self.workspace.glob("campaigns/*/journal.jsonl")
                for line in path.read_text().splitlines()]

    def kill(self, lines, delay_s):
        """Sends SIGKILL `delay_s` after the journal has so many lines. False if it ended first."""
        with subprocess.Popen([self.program, *self.command()], cwd=self.folder, env=self.env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None and len(self.journal()) < lines:
                time.sleep(0.002)
            time.sleep(delay_s)
            child.kill()
        return child.returncode == -signal.SIGKILL

    def delete_databases(self):
        for path in self.workspace.glob("*.db*"):
            path.unlink()

    def finish(self):
        """Goes on to the end, and asserts that every run was made and stored exactly once."""
        answer = self.answer(*self.command(), status=1)
        told = sorted((run["benchmark"], run["target"], run["round"], run["status"])
                      for run in answer["runs"])
        assert told == EXPECTED, told
        found = [(item["kind"], item["target"], item["confirmed"]) for item in answer["findings"]]
        assert found == [("failed", "n3", True)], found
        rows = self.answer("query", "SELECT benchmark, target, round, status FROM attempts")["rows"]
        assert sorted(tuple(row.values()) for row in rows) == EXPECTED, rows
        starts = Counter((self.folder / "starts").read_text().split())
        assert starts == Counter(run["id"] for run in answer["runs"]), starts
        with closing(sqlite3.connect(self.workspace / "scheduler.db")) as db:
            states = db.execute("SELECT state, count(*) FROM jobs GROUP BY 1").fetchall()
        assert states == [("done", JOBS)], states
        campaigns = self.answer("status")["campaigns"]
        assert [item["state"] for item in campaigns] == ["finished"], campaigns
        # A second job would find its runs made and start none, so only Slurm can tell of it.
        names = subprocess.run(["squeue", "--noheader", "--states=all", "--format=%j"],
                               env=self.env, capture_output=True, text=True, timeout=60,
                               check=True).stdout.split()
        ours = Counter(name for name in names if answer["campaign"] in name)
        assert ours and set(ours.values()) == {1}, ours
