"""After a history of checks, the report's overview and the metrics say what the checks found."""
import datetime
import json
import re
import unittest

from support import Case, scored

START = datetime.datetime(2024, 1, 1)
FAILS = None
WELL = {f"n{k}": 100 for k in range(1, 9)}
SCATTERED = {f"n{k}": 55 + 10 * k for k in range(1, 9)}


def found(kind, target, confirmed=True):
    """Of a score of 70, where 100 was expected."""
    figures = {"metric": "score", "value": 70, "reference": 100, "deviation_pct": -30}
    return {"kind": kind, "target": target, "confirmed": confirmed, "severity": "critical",
            "summary": "bad", **({} if kind == "failed" else figures)}


def check(scores, *findings, per="node", finished=True, days_later=1):
    return {"scores": scores, "findings": findings, "per": per, "finished": finished,
            "days_later": days_later}


def groups(scores, *findings):
    return check(scores, *findings, per="group")


def pairs(scores, *findings, **more):
    return check(scores, *findings, per="pair", **more)


def without(node):
    return {name: score for name, score in WELL.items() if name != node}


# Each is a cluster: its checks, the nodes that are then not healthy, and the findings' targets.
# A check passes whatever it has no finding on, as with a low limit.
STORIES = {
    "unfinished": (
        [check(WELL), check({**WELL, "n1": FAILS}, found("failed", "n1")),
         check({**WELL, "n1": FAILS, "n2": FAILS}, finished=False)],
        {"n1": "suspect", "n2": "unjudged"}, {"n1"}),
    "slow-alone": ([check(WELL)] * 3 + [check({"n1": 90})], {"n1": "unjudged"}, set()),
    "fell-together": ([check(WELL)] * 2 + [check(dict.fromkeys(WELL, 80))], {}, {None}),
    "scattered": ([check(SCATTERED)] * 2 + [check({"n8": 90})], {"n8": "unjudged"}, set()),
    "blamed-alone": (
        [pairs({"n1+n2": 70, "n3+n4": 100, "n5+n6": 100, "n7+n8": 100}, found("outlier", "n1")),
         pairs({"n1+n2": 70})],
        {"n1": "suspect", "n2": "unjudged"}, {"n1"}),
    "pair-repaired": (
        [pairs({"n1+n2": 70, "n3+n4": 100, "n5+n6": 100}, found("outlier", "n1+n2")),
         pairs({"n1+n2": 100, "n3+n4": 100, "n5+n6": 100})], {}, set()),
    "link-untried": (
        [pairs({"n1+n2": 70, "n3+n4": 100}, found("expectation", "n1+n2")),
         pairs({"n1+n3": 100, "n2+n4": 100})], {"n1": "suspect", "n2": "suspect"}, {"n1+n2"}),
    "partner-of-a-crash": (
        [pairs({"n1+n2": FAILS, "n1+n3": FAILS, "n2+n4": FAILS}, found("failed", "n1"),
               found("failed", "n4"))],
        {"n1": "suspect", "n2": "unjudged", "n3": "unjudged", "n4": "suspect"}, {"n1", "n4"}),
    "member-drained": (
        [groups({"n1+n2+n3+n4": 70}, found("expectation", "n1+n2+n3+n4")),
         groups({"n1+n2+n3": 100})], {"n4": "suspect"}, {"n1+n2+n3+n4"}),
    "group-disbanded": (
        [groups({"n1+n2+n3": 70, "n4+n5+n6": 100, "n7+n8+n9": 100}, found("outlier", "n1+n2+n3")),
         groups({"n1+n4+n7": 100, "n2+n5+n8": 100, "n3+n6+n9": 100})], {}, set()),
    "away": ([check({**WELL, "n1": FAILS}, found("failed", "n1")),
              check(without("n1"), days_later=80)], {"n1": "suspect"}, {"n1"}),
    "retired": ([check({**WELL, "n1": 70}, found("expectation", "n1")),
                 check(without("n1"), days_later=100)], {"n1": "unjudged"}, set()),
}


class Agreement(Case):
    def file_run(self, subject, campaign, per, target, score):
        run = f"{campaign}/net/{target}/1.1.1"
        metric = {"name": "score", "value": score, "unit": "GB/s", "better": "higher"}
        self.write(f"rackdyno-data/runs/{run}/result.json", {
            **subject, "id": run, "campaign": campaign, "round": 1, "target": target, "repeat": 1,
            "attempt": 1, "definition": "d", "per": per, "nodes": target.split("+"), "setting": {},
            "status": "failed" if score is FAILS else "ok",
            "metrics": [] if score is FAILS else [metric]})

    def file_checks(self, cluster, checks):
        day = START
        for one in checks:
            day += datetime.timedelta(days=one["days_later"])
            campaign = f"{day:%Y%m%d}-000000-{cluster}"
            folder = f"rackdyno-data/campaigns/{campaign}"
            subject = {"format_version": 1, "cluster": cluster, "benchmark": "net",
                       "origin": "measured", "time": f"{day:%FT%TZ}"}
            self.write(f"{folder}/campaign.json", {
                "format_version": 1, "campaign": campaign, "cluster": cluster,
                "scheduler": "slurm", "started": f"{day:%FT%TZ}"})
            for target, score in one["scores"].items():
                self.file_run(subject, campaign, one["per"], target, score)
            if one["finished"]:
                self.write(f"{folder}/verdict.json", {"format_version": 1, "findings": [
                    {**subject, "setting": "{}", **finding} for finding in one["findings"]]})

    def test_no_sick_node_is_healthy_and_no_sound_one_stays_suspect(self):
        stray = "case $RACKDYNO_RUN in *.2.1) echo score: 50;; *) echo score: 100;; esac"
        self.plan(scored("burn", stray, expect={"min": 10}), repeat=3, cluster="stray")
        self.rackdyno("check", "plan.json")
        for cluster, (checks, _, _) in STORIES.items():
            self.file_checks(cluster, checks)
        page = self.rackdyno("report", "--output", "-").stdout
        data = json.loads(re.search('id="data">(.*?)</script>', page)[1])
        overview = data["sections"]["findings"]
        self.rackdyno("export", "out.prom")
        verdicts = re.findall(r'^rackdyno_verdict{cluster="(.*?)",target="(.*?)".*verdict="(\w+)"',
                              (self.folder / "out.prom").read_text(), re.M)

        self.assertEqual([node["verdict"] for node in overview["nodes"]
                          if node["cluster"] == "stray"], ["unjudged"])
        for cluster, (checks, unwell, targets) in STORIES.items():
            with self.subTest(cluster):
                nodes = {node for one in checks for target in one["scores"]
                         for node in target.split("+")}
                self.assertEqual({node["name"]: node["verdict"] for node in overview["nodes"]
                                  if node["cluster"] == cluster},
                                 {node: unwell.get(node, "healthy") for node in nodes})
                self.assertEqual({finding["target"] for finding in overview["open"]
                                  if finding["cluster"] == cluster}, targets)
                said = {target: verdict for of, target, verdict in verdicts if of == cluster}
                self.assertEqual({target for target in said if said[target] == "suspect"},
                                 targets - {None})
                self.assertNotIn("healthy", [said.get(node) for node in unwell])


if __name__ == "__main__":
    unittest.main()
