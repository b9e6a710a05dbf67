"""A plan's on_finding: notifications on this machine, and drains on real Slurm daemons."""
import json
import unittest

from draining import DrainCase
from support import Case, scored

TELL = "cat >> told"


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
        self.limited(f"test -e killed || {{ touch killed; kill -9 $PPID; exit; }}; {TELL}")
        dry = self.rackdyno("check", "plan.json", "--dry-run").stdout
        self.assertIn("would go to this command, for up to 1m: test -e", dry)
        self.check(49, -9)
        self.rackdyno("actions", "--notify", "plan.json")
        self.check(49, 1)
        self.check(50, 0)
        self.assertEqual(told_kinds(self), [["expectation"]])
        answer = self.answer("check", "plan.json", env={"SCORE": "49"}, status=1)
        self.rackdyno("resume", answer["campaign"], status=1)
        self.assertEqual([(again["campaign"], again["findings"]) for again in told(self)[1:]],
                         [(answer["campaign"], answer["findings"])])

    def test_a_failed_command_is_tried_again_even_if_the_finding_has_gone(self):
        self.limited("echo >> tries; echo no mail >&2; exit 7")
        self.assertRegex(self.check(49, 3).stderr, "1 finding not sent.*status 7: no mail")
        self.assertEqual((self.folder / "tries").read_text(), "\n\n")
        self.limited({"command": "sleep 600", "time_limit": "100ms"})
        self.assertIn("did not answer in time",
                      self.rackdyno("actions", "--notify", "plan.json", status=3).stderr)
        (waiting,) = self.answer("actions")["waiting"]
        self.rackdyno("ack", waiting["id"], "--until", "1d", "--reason", "known")
        self.assertEqual(self.answer("actions")["waiting"], [])
        self.rackdyno("ack", waiting["id"], "--clear")
        self.limited(TELL)
        self.check(50, 0)
        self.assertEqual(told_kinds(self), [["expectation"]])
        self.assertEqual([line["action"] for line in self.answer("actions")["journal"]],
                         ["notify_failed", "notify_failed", "notified"])

    def test_a_change_in_the_history_is_told_if_its_kind_is_asked_for(self):
        rows = [f"n{node},2024-01-{day:02},{100 - 30 * (node == 3 and day > 18) + day % 3 / 10}"
                for node in range(1, 7) for day in range(1, 29)]
        self.rackdyno("import", self.write("old.csv", "\n".join(["node,time,value", *rows])),
                      "--benchmark", "speed", "--cluster", "local", "--target-column", "node",
                      "--time-column", "time", "--value-column", "value")
        self.limited({"command": TELL, "kinds": ["change", "drift"]})
        self.check(49, 1)
        self.assertEqual(told_kinds(self), [["change"]])
        self.assertAlmostEqual(told(self)[0]["findings"][0]["deviation_pct"], -30, delta=0.2)

    def test_mistakes_are_named(self):
        for value, words in ((["mail"], "must be a shell command"), ("", "is empty"),
                             ({}, "asks for nothing"), ({"drain": True}, "needs a limit"),
                             ({"command": "x", "max_drained": 2}, "does nothing by itself"),
                             ({"comand": "x"}, "did you mean 'command'"),
                             ({"command": "x", "kinds": ["drifts"]}, "did you mean 'drift'")):
            self.limited(value)
            self.assertIn(words, self.check(49, 2).stderr)


class Draining(DrainCase):
    """A check takes seconds here, so each test follows one node through many events."""

    def draining(self, *others, nodes="n[1-3]", confirm=None, least=50, **on_finding):
        command = 'eval "$MEANWHILE"; case $RACKDYNO_TARGET in $WORST) echo score: 10;; ' \
                  "$BAD) echo score: 40;; *) echo score: 100;; esac"
        self.plan(scored("speed", command, expect={"min": least}), *others, nodes=nodes,
                  confirm=confirm, on_finding={"drain": True, "max_drained": 1, **on_finding})

    def check(self, worst, status=1, **env):
        return self.rackdyno("check", "plan.json", env={"WORST": worst, **env}, status=status)

    def test_the_worst_node_is_drained_up_to_the_limit_and_only_ours_are_resumed(self):
        self.draining(scored("typo", "ech score: 1", nodes="n3"),
                      command=f"{TELL}; [[ $FAULT != refusal ]] || kill -9 $PPID")
        self.assertIn("up to 1 in all", self.rackdyno("check", "plan.json", "--dry-run").stdout)
        self.drain("n4", "bad DIMM")
        self.wrap("scontrol", '[[ $1 == update ]] && case $FAULT in\n'
                  'refusal) echo "slurm_update error: Invalid user id" >&2; exit 1;;\n'
                  'before) kill -9 $PPID; exit;;\n'
                  'after) "$real" "$@"; kill -9 $PPID; exit;;\nesac\nexec "$real" "$@"')
        self.check("n2", BAD="n1", FAULT="before", status=-9)
        (campaign,) = (self.folder / "rackdyno-data" / "campaigns").iterdir()

        def resume(fault, status):
            return self.rackdyno("resume", campaign.name, env={"FAULT": fault},
                                 status=status).stderr

        resume("refusal", -9)
        (message,) = told(self)
        self.assertEqual((len(message["findings"]), message["drained"]), (3, []))
        self.assertEqual(set(self.reasons()), {"n4"})
        resume("after", -9)
        notes = resume("", 1)
        self.assertIn("n1 is faulty but was not drained: max_drained is 1", notes)
        self.assertIn("n3 is not drained for 'typo', which worked nowhere", notes)
        self.assertEqual(set(self.reasons()), {"n2", "n4"})
        ours = self.reasons()["n2"]
        self.assertRegex(ours, r"^rackdyno: f-\w{12} n2 in speed: score is")

        self.assertIn("bad DIMM", self.rackdyno("undrain", "n[2,4]", status=2).stderr)
        self.assertEqual(self.answer("undrain", "--all", "--dry-run")["resumed"], ["n2"])
        self.assertRegex(self.rackdyno("undrain", "n2", env={"FAULT": "refusal"}, status=3).stderr,
                         "(?s)cannot resume n2.*only root")
        self.assertEqual(set(self.reasons()), {"n2", "n4"})
        record = self.folder / "rackdyno-data" / "actions" / "drained.json"
        held = record.read_text()
        self.drain("n2", f"{ours}; ticket 7")
        self.assertEqual(self.answer("undrain", "--all")["resumed"], [])
        record.write_text(held)
        self.drain("n2", ours)
        self.assertEqual(self.answer("undrain", "--all")["resumed"], ["n2"])
        # The merged verdict still blames n1 and n2, which the retry has not tested.
        self.rackdyno("check", "--retry", campaign.name, status=1)
        self.assertEqual(set(self.reasons()), {"n4"})
        # As another workspace would, for the same finding.
        self.drain("n2", ours)
        self.assertEqual(self.answer("undrain", "--all")["resumed"], [])

    def test_a_drained_node_is_tested_again_and_must_prove_sound(self):
        self.draining(retest_after="1h")
        self.check("n2")
        reasons = self.reasons()
        self.assertEqual(list(reasons), ["n2"])
        self.assertRegex(reasons["n2"], "90.0 % worse than its peers$")
        self.rackdyno("check", "plan.json", "--nodes", "n2", "--detach")

        self.draining(nodes="n[1-2]", retest_after="1ms", confirm=False, max_drained=2)
        self.assertIn("drained n2 again", self.check("n2", BAD="n1").stderr)
        self.assertEqual(self.reasons(), reasons, "n1's fault is not confirmed")

        # Alone it meets this limit, but is as slow as when it was drained.
        self.draining(nodes="n2", retest_after="1ms", confirm=False, least=5)
        other = "scontrol update nodename=n4 state=drain reason='rackdyno health: gpus'"
        self.assertIn("n2 stays on trial: max_drained",
                      self.check("n2", status=0, MEANWHILE=other).stderr)
        self.assertIn("n2 is sound again", self.check("none", status=0).stderr)
        self.assertEqual(list(self.reasons()), ["n4"])
        self.assertEqual([line["action"] for line in self.answer("actions")["journal"]],
                         ["drained", "on_trial", "drained", "on_trial", "resumed"])

        # Another workspace takes the last place just as we do.
        self.draining(max_drained=2)
        self.wrap("scontrol", '[[ $3 != state=drain ]] || "$real" update nodename=n3 state=drain '
                  'reason="rackdyno: theirs"\nexec "$real" "$@"')
        self.assertIn("n2 is faulty but was not drained", self.check("n2").stderr)
        self.assertEqual(list(self.reasons()), ["n3", "n4"])


if __name__ == "__main__":
    unittest.main()
