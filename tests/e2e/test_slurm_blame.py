"""`check` on real Slurm daemons: rotating pairs, re-tests and confirming runs."""
import json
import re
import unittest

from rig import RigCase, wait_until
from support import findings, scored


def pair(bad, then="echo score: 60"):
    """A pair benchmark that does `then` where "+TARGET+ROUND" matches the shell pattern `bad`."""
    command = f"case +$RACKDYNO_TARGET+${{RACKDYNO_RUN##*/}} in {bad}) {then};; " \
              "*) echo score: 100;; esac"
    return scored("net", command, per="pair")


def confirmed(answer):
    return {found["target"]: found["confirmed"] for found in answer["findings"]}


def in_round(answer, number):
    return sorted(run["target"] for run in answer["runs"] if run["round"] == number)


class Blame(RigCase):
    def test_pairs_rotate_and_a_dry_run_shows_the_next(self):
        self.plan(pair("none"), nodes="n[1-4]")
        seen = []
        for _ in range(3):
            jobs = self.answer("check", "plan.json", "--dry-run")["jobs"]
            ran = in_round(self.answer("check", "plan.json"), 1)
            self.assertEqual(sorted(job["targets"][0] for job in jobs), ran)
            seen += ran
        self.assertEqual(seen[:2], ["n1+n2", "n3+n4"])
        self.assertEqual(len(set(seen)), 6)
        for flags, said in (((), True), (("--no-retest",), False)):
            text = self.rackdyno("check", "plan.json", "--dry-run", *flags).stdout
            self.assertEqual("Re-tests of suspects may follow" in text, said)

    def test_the_text_names_the_slow_node_and_not_its_partners(self):
        self.plan(pair("*+n4+*"), scored("other", "echo score: 1", per="pair"), nodes="n[1-6]")
        text = self.rackdyno("check", "plan.json", status=1).stdout
        self.assertRegex(text, r"outlier: n4 in net: score is 40.0 % worse.*\(confirmed\)")
        self.assertRegex(text, r"n3\+n4 .* suspect, due to n4\n")
        self.assertRegex(text, r"(?s)tested again\n.*n1\+n3 +2 +100.* healthy\n")
        self.assertEqual((text.count("outlier:"), text.count("no energy:")), (1, 1))
        page = (self.folder / "rackdyno-data" / "report.html").read_text()
        data = json.loads(re.search('id="data">(.*?)</script>', page)[1])
        nodes = data["sections"]["findings"]["nodes"]
        self.assertEqual({node["name"]: node["verdict"] for node in nodes},
                         {f"n{k}": "suspect" if k == 4 else "healthy" for k in range(1, 7)})
        self.assertRegex(text, r"\n  n\[[-,\d]+\]: no energy: no energy meter")
        self.assertEqual(
            self.rows("SELECT benchmark, count(*) FROM runs WHERE round > 1 GROUP BY 1"),
            [("net", 2)],
        )

    def test_limits_judge_pairs_and_groups_in_the_report_too_and_clear_no_bad_pair(self):
        limit = {"expect": {"min": 90}}
        self.plan({**pair("*+n4+*"), **limit}, scored("all", "echo score: 100", per="all", **limit),
                  nodes="n[1-4]")
        self.rackdyno("check", "plan.json", status=1)
        self.rackdyno("export", "out.prom")
        verdicts = re.findall(r'^rackdyno_verdict.*target="(.*?)".*verdict="(\w+)"',
                              (self.folder / "out.prom").read_text(), re.M)
        self.assertEqual(dict(verdicts), {"n1+n2+n3+n4": "healthy", "n1+n2": "healthy",
                                          "n3+n4": "unjudged", "n4": "suspect"})

    def test_blame_stands_in_analyze_until_the_node_is_seen_to_be_well(self):
        command = "case +$RACKDYNO_TARGET+ in *+$BAD+*) echo score: 60;; *) echo score: 100;; esac"
        self.plan(scored("net", command, per="pair"), nodes="n[1-6]")
        for _ in range(3):
            self.answer("check", "plan.json", status=1, env={"BAD": "n4"})
            answer = self.answer("analyze", status=1)
            self.assertEqual({found["target"] for found in answer["findings"]}, {"n4"})
            self.assertNotIn("program.", str(answer["findings"]))
        self.answer("check", "plan.json", "--nodes", "n3,n4", env={"BAD": "n4"})
        self.assertEqual(confirmed(self.answer("analyze", status=1)), {"n4": True})
        self.answer("check", "plan.json", "--nodes", "n3,n4", env={"BAD": "none"})
        self.assertEqual(self.answer("analyze")["findings"], [])

    def test_all_pairs_name_a_failing_node_in_one_round(self):
        self.plan(pair("*+n2+*", "exit 1"), nodes="n[1-4]", max_pairs=5)
        refusal = self.rackdyno("check", "plan.json", "--all-pairs", status=2).stderr
        self.assertRegex(refusal, "(?s)4 nodes are 6 jobs.*--max-pairs 6")
        answer = self.answer("check", "plan.json", "--all-pairs", "--max-pairs", 6, status=1)
        self.assertEqual((len(in_round(answer, 1)), len(answer["runs"])), (6, 6))
        self.assertEqual(findings(answer), [("failed", "net", "n2")])

    def test_confirming_keeps_a_slow_gpu_and_drops_a_passing_failure(self):
        slow = "[ $RACKDYNO_TARGET = n8/gpu2 ] && echo score: 80 || echo score: 100"
        once = "[[ $RACKDYNO_RUN != */n7/1.* ]] && echo score: 1"
        self.plan(scored("gemm", slow, per="gpu"), scored("once", once), partitions=["gpu"])
        answer = self.answer("check", "plan.json", "--confirm", status=1)
        self.assertEqual(confirmed(answer), {"n8/gpu2": True})
        self.assertEqual(in_round(answer, 2), ["n7"] + [f"n8/gpu{k}" for k in range(4)])
        (noted,) = [run for run in answer["runs"] if run["note"]]
        self.assertEqual((noted["target"], noted["status"]), ("n7", "failed"))

    def test_no_retest_starts_after_the_deadline(self):
        self.plan(pair("*+n1+*", "sleep 6; exit 1"), nodes="n[1-4]", deadline="6s")
        done = self.rackdyno("check", "plan.json", "--format", "json", status=1)
        answer = json.loads(done.stdout)
        self.assertEqual((confirmed(answer), in_round(answer, 2)), ({"n1+n2": False}, []))
        self.assertIn("the deadline has passed", done.stderr)

    def test_a_cancelled_retest_leaves_the_finding_on_the_pair(self):
        stall = "touch $RACKDYNO_PLAN_DIR/again; sleep 60"
        self.plan(pair("+n1+n2+1.*) exit 1;; *+2.*", stall), nodes="n[1-4]")
        check = self.start("check", "plan.json", "--format", "json")
        wait_until((self.folder / "again").exists, "the second round runs")
        self.rackdyno("cancel")
        answer = json.loads(check.communicate(timeout=60)[0])
        self.assertEqual((check.returncode, in_round(answer, 3)), (3, []))
        self.assertEqual(confirmed(answer), {"n1+n2": False})


class LargeCluster(RigCase):
    node_count = 64

    def test_three_bad_nodes_and_a_link_are_named(self):
        self.plan(pair("*+n9+*|*+n10+*|*+n55+*|+n21+n22+*"))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(confirmed(answer), dict.fromkeys(["n9", "n10", "n55", "n21+n22"], True))
        self.assertEqual([len(in_round(answer, number)) for number in (1, 2, 3, 4)], [32, 6, 3, 0])
        self.assertEqual(sum(group["runs"] for group in answer["groups"]), 32)


if __name__ == "__main__":
    unittest.main()
