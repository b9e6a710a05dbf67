"""Names with spaces, quotes, substitutions, slashes and other scripts, on real Slurm daemons."""
import json
import shlex
import unittest

from rig import RigCase
from support import scored, values

# Each would leave the file $TRAP if a shell ever read it.
ODD = ["a b", "it's", 'say"x', "$(touch $TRAP)", "`touch $TRAP`", "';touch $TRAP;'", "../up",
       "nœud"]
FOLDER = "it's \"100%j\" $(touch $TRAP) `touch $TRAP` é\\"
# slurm.conf takes no space in a name.
PARTITIONS = ["p$(>$TRAP)", "p';>$TRAP;'", "p/é`>$TRAP`"]
SCORE = "echo score: 1"


class OddNames(RigCase):
    node_count = 4
    conf = "\n".join(f"PartitionName={name} Nodes=n{i + 1}" for i, name in enumerate(PARTITIONS))

    def setUp(self):
        super().setUp()
        trap = self.folder / "executed"
        self.env["TRAP"] = str(trap)
        self.addCleanup(lambda: self.assertFalse(trap.exists(), "a name was executed"))

    def refused(self, name, *args):
        done = self.rackdyno(*args, status=2)
        self.assertIn(name, done.stderr + done.stdout)

    def test_odd_nodes_and_benchmarks_are_refused_by_name(self):
        for name in ODD:
            with self.subTest(name):
                self.plan(scored(name, SCORE))
                self.refused(name, "check", "plan.json")
                self.plan(scored("x", SCORE), nodes=name)
                # A space separates the names of a host list.
                self.refused(name.split()[0], "check", "plan.json")
        self.assertEqual(self.queued(), [])

    def test_odd_partitions_and_folders_serve_every_command(self):
        self.write(f"{FOLDER}/{FOLDER}.in", "score: 7\n")
        good = scored("x", "cat ./*.in", inputs=[f"{FOLDER}.in"], env={"ODD": FOLDER})
        good["metrics"][0]["name"] = FOLDER
        bad = scored("y", f"echo {shlex.quote(FOLDER)} >&2; exit 1", nodes="n1")
        plan = self.write(f"{FOLDER}/{FOLDER}.json", {
            "scheduler": "slurm", "partitions": PARTITIONS, "labels": {FOLDER: {FOLDER: "n1"}},
            "on_finding": {"command": "cat >told.json"}, "benchmarks": [good, bad]})
        self.env["RACKDYNO_DIR"] = f"{FOLDER}/data"
        self.env["RACKDYNO_DB_DIR"] = f"{FOLDER}/{FOLDER}"
        self.refused(FOLDER, "check", plan, "--partition", FOLDER)

        self.assertEqual(self.answer("check", plan, "--detach")["plan"], str(plan))
        for command in ("status", "resume", "cancel", "archive"):
            self.refused(ODD[3], command, ODD[3])
        answer = self.answer("resume", status=1)
        self.assertEqual(values(answer, "x"), {"n1": 7, "n2": 7, "n3": 7})
        self.assertEqual(values(answer, "y"), {"n1": "failed"})
        self.assertIn("$(touch $TRAP)", next(self.folder.rglob("told.json")).read_text())

        self.rackdyno("archive")
        self.rackdyno("rebuild")
        self.assertEqual(self.rows("SELECT count(*) FROM runs"), [(4,)])
        shown = self.rackdyno("show", answer["runs"][0]["id"], "--file", "stdout.txt")
        self.assertEqual(shown.stdout, "score: 7\n")
        for kind in ("duckdb", "parquet", "csv"):
            self.rackdyno("export", f"{FOLDER}/{FOLDER}.{kind}")
            self.assertTrue((self.folder / FOLDER / f"{FOLDER}.{kind}").stat().st_size)

    def test_odd_names_pass_through_the_daemon_a_drain_and_health(self):
        odd = f"{FOLDER}|\nstate=down"
        speed = scored("x", "[ $RACKDYNO_TARGET = n2 ] && echo score: 1 || echo score: 9",
                       expect={"min": 5})
        speed["metrics"][0]["name"] = odd
        plan = self.write(f"{odd}/{odd}.json", {
            "scheduler": "slurm", "cluster": odd, "nodes": "n[1-3]",
            "benchmarks": [speed, scored(odd, SCORE)],
            "on_finding": {"command": "cat >told.json", "drain": True, "max_drained": 2}})
        self.env["RACKDYNO_DIR"] = f"{odd}/data"
        self.addCleanup(self.rig.run, "scontrol", "update", "nodename=n2,n4", "state=undrain")
        log = self.rackdyno("daemon", "--once", plan, status=2).stdout
        self.assertRegex(log, r"\A(\d{4}-\S+Z .*\n)+\Z", "an event is one line")
        told = json.loads(plan.with_name("told.json").read_text())
        self.assertEqual({(found["cluster"], found["metric"]) for found in told["findings"]},
                         {(odd, odd)})

        self.refused("--node", "health", "--node", odd)
        self.rackdyno("health", "--node", "n4", "--gpus", 5, "--drain", "--max-drained", 2,
                      "--output", f"{odd}/{odd}.out", status=1)
        rows = self.rig.run("sinfo", "-hN", "-p", "cpu,gpu", "-t", "drain", "-o", "%N %E")
        self.assertRegex(rows, r"\An2 rackdyno: f-.* \$\(touch \$TRAP\) .*\nn4 rackdyno health: ")
        self.assertEqual(self.answer("undrain", "--all")["resumed"], ["n2"])


if __name__ == "__main__":
    unittest.main()
