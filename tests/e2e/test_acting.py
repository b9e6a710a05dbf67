"""A plan's on_finding: notifications on this machine, and drains on real Slurm daemons."""
import json
import subprocess
import unittest

from rig import RigCase, wait_until
from support import RACKDYNO, Case, scored

TELL = "cat >> told"


def setUpModule():
    if b"\n  undrain " not in subprocess.run([RACKDYNO, "--help"], capture_output=True,
                                             check=True).stdout:
        raise unittest.SkipTest("this build does not list `actions` and `undrain`")


def told(case):
    path = case.folder / "told"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def told_kinds(case):
    return [[found["kind"] for found in message["findings"]] for message in told(case)]


class Notifying(Case):
    def limited(self, on_finding):
        self.plan(scored("speed", "echo score: $SCORE", expect={"min": 50}), on_finding=on_finding)

    def check(self, score, status):
        return self.rackdyno("check", "plan.json", env={"SCORE": str(score)}, status=status)

    def test_a_finding_is_told_once_and_again_when_it_comes_back(self):
        self.limited(TELL)
        dry = self.rackdyno("check", "plan.json", "--dry-run").stdout
        self.assertIn(f"would go to this command, for up to 1m: {TELL}", dry)
        answer = self.answer("check", "plan.json", env={"SCORE": "49"}, status=1)
        self.check(49, 1)
        self.rackdyno("resume", answer["campaign"], status=1)
        (message,) = told(self)
        self.assertEqual((message["campaign"], message["findings"]),
                         (answer["campaign"], answer["findings"]))
        self.check(50, 0)
        self.rackdyno("resume", answer["campaign"], status=1)
        self.assertEqual(len(told(self)), 1)
        self.check(49, 1)
        self.assertEqual(told_kinds(self), [["expectation"]] * 2)

    def test_a_failed_command_is_tried_again_even_if_the_finding_has_gone(self):
        self.limited(f"echo >> tries; test -e up || {{ echo no mail >&2; exit 7; }}; {TELL}")
        self.assertRegex(self.check(49, 3).stderr, "1 finding not sent.*status 7: no mail")
        self.assertEqual((self.folder / "tries").read_text(), "\n\n")
        self.assertEqual(len(self.answer("actions")["waiting"]), 1)
        self.write("up", "")
        self.check(50, 0)
        self.rackdyno("actions", "--notify", "plan.json")
        self.assertEqual(told_kinds(self), [["expectation"]])
        self.assertEqual([line["action"] for line in self.answer("actions")["journal"]],
                         ["notify_failed", "notified"])

    def test_a_command_that_hangs_is_ended_and_an_ack_silences_what_waits(self):
        self.limited({"command": "sleep 600", "time_limit": "200ms"})
        self.assertIn("did not answer in time", self.check(49, 3).stderr)
        (waiting,) = self.answer("actions")["waiting"]
        self.rackdyno("ack", waiting["id"], "--until", "1d", "--reason", "known")
        self.limited(TELL)
        self.check(49, 0)
        self.assertEqual(told(self), [])
        self.rackdyno("ack", waiting["id"], "--clear")
        self.check(49, 1)
        self.assertEqual(told_kinds(self), [["expectation"]])

    def test_a_kill_during_the_command_loses_nothing(self):
        self.limited(f"test -e killed || {{ touch killed; kill -9 $PPID; exit; }}; {TELL}")
        self.check(49, -9)
        self.rackdyno("actions", "--notify", "plan.json")
        self.check(49, 1)
        self.assertEqual(told_kinds(self), [["expectation"]])

    def test_a_change_in_the_history_is_told(self):
        benchmark = scored("speed", "echo score: $SCORE.$((RANDOM % 10))")
        self.plan(benchmark, on_finding={"command": TELL, "kinds": ["change", "drift"]})
        for score, repeats in ((1000, 4),) * 4 + ((700, 4),) * 3:
            self.rackdyno("check", "plan.json", "--repeat", repeats, env={"SCORE": str(score)})
        self.assertEqual(told_kinds(self), [["change"]])
        self.assertAlmostEqual(told(self)[0]["findings"][0]["deviation_pct"], -30, delta=0.2)

    def test_nothing_is_done_unasked_and_mistakes_are_named(self):
        self.limited(None)
        self.check(49, 1)
        self.assertFalse((self.folder / "rackdyno-data" / "actions").exists())
        for value, words in ((["mail"], "must be a shell command"), ("", "is empty"),
                             ({}, "asks for nothing"), ({"drain": True}, "needs a limit"),
                             ({"command": "x", "max_drained": 2}, "does nothing by itself"),
                             ({"comand": "x"}, "did you mean 'command'"),
                             ({"command": "x", "kinds": ["drifts"]}, "did you mean 'drift'")):
            self.limited(value)
            self.assertIn(words, self.check(49, 2).stderr)


class Draining(RigCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.resume_all)

    def resume_all(self):
        for node in self.reasons():
            self.rig.run("scontrol", "update", f"nodename={node}", "state=resume")
        wait_until(lambda: "*" not in self.rig.run("sinfo", "-h", "-o", "%T"), "all nodes answer")

    def reasons(self):
        rows = self.rig.run("sinfo", "-hN", "-t", "drain", "-o", "%N %E").splitlines()
        return dict(row.split(" ", 1) for row in rows)

    def draining(self, nodes="n[1-3]", more=None, **on_finding):
        command = "case $RACKDYNO_TARGET in $WORST) echo score: 10;; $BAD) echo score: 40;; " \
                  "*) echo score: 100;; esac"
        self.plan(scored("speed", command, expect={"min": 50}), nodes=nodes, **(more or {}),
                  on_finding={"drain": True, "max_drained": 1, **on_finding})

    def check(self, worst, bad="none", status=1):
        return self.rackdyno("check", "plan.json", env={"WORST": worst, "BAD": bad}, status=status)

    def test_the_worst_node_is_drained_up_to_the_limit_and_only_ours_are_resumed(self):
        self.draining("n[1-5]", command=TELL, kinds="expectation")
        self.assertIn("up to 1 in all", self.rackdyno("check", "plan.json", "--dry-run").stdout)
        self.rig.run("scontrol", "update", "nodename=n6", "state=drain", "reason=bad DIMM")
        self.assertIn("n1 is faulty but was not drained", self.check("n2", "n1").stderr)
        self.assertEqual(set(self.reasons()), {"n2", "n6"})
        self.assertRegex(self.reasons()["n2"], r"^rackdyno: f-\w{12} n2 in speed: score is")
        self.check("n2", "n1")
        self.assertEqual(set(self.reasons()), {"n2", "n6"})
        (message,) = told(self)
        self.assertEqual([item["node"] for item in message["drained"]], ["n2"])

        self.assertIn("bad DIMM", self.rackdyno("undrain", "n[2,6]", status=2).stderr)
        self.assertEqual(self.answer("undrain", "--all", "--dry-run")["resumed"], ["n2"])
        self.assertEqual(set(self.reasons()), {"n2", "n6"})
        self.rackdyno("undrain", "--all")
        self.check("n1")
        self.assertNotIn("n2", self.reasons())
        self.assertIn("n1", self.reasons())
        self.rig.run("scontrol", "update", "nodename=n1", "state=drain", "reason=ticket 7")
        self.assertEqual(self.answer("undrain", "--all")["resumed"], [])
        self.assertEqual(self.reasons(), {"n1": "ticket 7", "n6": "bad DIMM"})

    def test_an_unconfirmed_fault_drains_nothing(self):
        self.draining(more={"confirm": False})
        self.check("n2")
        self.assertEqual(self.reasons(), {})

    def test_a_refused_drain_is_an_error_and_the_finding_is_still_told(self):
        self.draining(command=TELL)
        self.wrap("scontrol", '[[ $1 == update ]] || exec "$real" "$@"\n'
                  'echo "slurm_update error: Invalid user id" >&2; exit 1')
        self.assertRegex(self.check("n2", status=3).stderr, "(?s)cannot drain n2.*only root")
        (message,) = told(self)
        self.assertEqual((message["findings"][0]["target"], message["drained"]), ("n2", []))

    def test_a_drained_node_is_tested_again_and_must_prove_sound(self):
        self.draining(retest_after="1h")
        self.check("n2")
        self.check("none", status=0)
        reasons = self.reasons()
        self.assertEqual(list(reasons), ["n2"])
        self.draining(retest_after="1ms", more={"confirm": False})
        self.rackdyno("check", "plan.json", "--dry-run")
        self.rackdyno("check", "plan.json", "--nodes", "n1")
        self.assertIn("drained n2 again", self.check("n2").stderr)
        self.assertEqual(self.reasons(), reasons)
        self.assertIn("n2 is sound again", self.check("none", status=0).stderr)
        self.assertEqual(self.reasons(), {})
        self.assertEqual([line["action"] for line in self.answer("actions")["journal"]],
                         ["drained", "on_trial", "drained", "on_trial", "resumed"])

    def test_a_kill_on_either_side_of_the_drain_leaves_the_node_ours(self):
        self.draining()
        self.wrap("scontrol", '[[ $* == *state=drain* && $KILL ]] || exec "$real" "$@"\n'
                  '[[ $KILL == before ]] || "$real" "$@"\nkill -9 $PPID')
        self.env["KILL"] = "before"
        self.check("n2", status=-9)
        self.assertEqual(self.reasons(), {})
        (campaign,) = [item["campaign"] for item in self.answer("status", "--all")["campaigns"]]
        self.rackdyno("resume", campaign, env={"KILL": "after"}, status=-9)
        wait_until(lambda: "n2" in self.reasons(), "the node is drained")
        self.assertEqual(self.answer("undrain", "--all")["resumed"], ["n2"])
        self.assertEqual(self.reasons(), {})


if __name__ == "__main__":
    unittest.main()
