"""demo: the product must find in it what was planted and nothing else, and keep it apart."""
import csv
import json
import unittest

from support import Case, findings, scored

HOT = "g002/gpu2"


class Demo(Case):
    def demo(self, *args):
        return self.answer("demo", "--nodes", 12, *args)

    def test_a_demo_from_end_to_end(self):
        made = self.demo("--weeks", 12, "--seed", 7)
        self.workspace = self.folder / "rackdyno-demo"
        self.assertEqual(made["workspace"], str(self.workspace))
        self.assertFalse((self.folder / "rackdyno-data").exists())
        self.env["RACKDYNO_DIR"] = str(self.workspace)
        for part in (self.check_findings, self.check_runs, self.check_energy, self.check_report,
                     self.check_labels, self.check_refusals):
            with self.subTest(part.__name__):
                part(made)

    def check_findings(self, made):
        link = next(each["target"] for each in made["planted"] if "+" in each["target"])
        study = self.answer("analyze", status=1)
        self.assertIs(study["simulated_workspace"], True)
        self.assertCountEqual(findings(study), [
            ("outlier", "gemm", HOT), ("change", "gemm", HOT), ("outlier", "flops", "c003"),
            ("change", "flops", "c003"), ("drift", "memory", "c005"), ("outlier", "fabric", link),
            ("failed", "memory", "c006"), ("untested", "flops", "c008"),
            ("untested", "memory", "c008"), ("untested", "fabric", "c008")])
        self.assertEqual({found["target"] for found in study["findings"]},
                         {each["target"] for each in made["planted"]})
        for found in study["findings"]:
            cause = {HOT: "sw_thermal", "c003": "bios.version", link: "errors"}.get(found["target"])
            if cause:
                self.assertIn(cause, found["likely_cause"])
                self.assertTrue(found["confirmed"])

    def check_runs(self, made):
        self.assertEqual(self.rows("SELECT origin, count(*), count(DISTINCT run),"
                                   " count(DISTINCT campaign) FROM runs GROUP BY 1"),
                         [("simulated", made["runs"], made["runs"], 12 + 2)])
        shown = self.answer("show", HOT)
        self.assertEqual(shown["state"]["bios.version"], "2.1.3")
        folder = sorted(self.workspace.glob("runs/*-demo/gemm/g002@gpu2/1.1.1"))[-1]
        telemetry = json.loads((folder / "result.json").read_text())["telemetry"]
        last = list(csv.DictReader((folder / "trace.csv").read_text().splitlines()))[-1]
        self.assertAlmostEqual(float(last["energy_j"]), telemetry["energy_j"], places=3)
        self.assertEqual(last["throttle_reasons"], "sw_thermal")
        for campaign in self.answer("status")["campaigns"]:
            self.assertEqual((campaign["state"], campaign["jobs"]["waiting"]), ("finished", 0))

    def check_energy(self, _):
        # The simulated voltage rises from 1020 MHz on.
        self.assertEqual(self.answer("fit", "last")["best_efficiency"]["setting"],
                         {"gpu-clock": 1020})
        account = self.answer("energy")
        self.assertTrue(0.98 < account["coverage"] < 1)
        self.assertTrue(0.1 < account["carbon_kg"] / account["energy_kwh"] < 0.6)
        sheet = self.answer("green500", self.workspace / "inputs" / "green500.json")
        self.assertEqual(sheet["level"], 2)
        self.assertGreater(sheet["core"]["mean_power_w"], 2 * sheet["idle"]["mean_power_w"])
        [(runs, least, most)] = self.rows("SELECT count(rest_pct), min(rest_pct), max(rest_pct)"
                                          " FROM wall_power WHERE benchmark = 'flops'")
        self.assertEqual(runs, 11)
        self.assertTrue(15 < least < most < 35, (least, most))
        [path] = self.workspace.glob("trials/*/trial.json")
        trial = json.loads(path.read_text())
        self.assertEqual((trial["status"], trial["rounds"], trial["verdict"]),
                         ("finished", 6, "gain"))

    def check_report(self, made):
        with open(made["report"], encoding="utf-8") as file:
            page = file.read()
        for words in ('"simulated":true', HOT, "gpu-partition", "jobs-per-node", "rack1"):
            self.assertTrue(words in page, words)

    def check_labels(self, _):
        for line in (("status",), ("query", "SELECT 1", "--format", "csv"), ("fit", "last")):
            self.assertIn("is simulated", self.rackdyno(*line).stderr)

    def check_refusals(self, _):
        before = sorted(self.workspace.rglob("*"))
        plan = self.plan(scored("real", "echo score: 1"))
        table = self.write("real.csv", "node,value\nn1,1\nn2,2\n")
        clocks = self.write("clocks.csv", "clock_mhz,power_w,perf\n900,200,9\n1000,250,10\n")
        for line in (("check", plan), ("check", "--retry", "last"), ("resume", "last"),
                     ("sweep", "--param", "size=1,2", "--", "true"),
                     ("fit", clocks, "--save", "real"),
                     ("import", table, "--benchmark", "real", "--target-column", "node",
                      "--value-column", "value")):
            self.assertIn("never mixes", self.rackdyno(*line, status=2).stderr, line)
        self.assertEqual(sorted(self.workspace.rglob("*")), before)

    def test_it_replaces_an_earlier_demo(self):
        self.write("my demo/workspace.json", {"format_version": 1, "id": "1", "simulated": True})
        earlier = self.write("my demo/runs/earlier/result.json", "{}")
        kept = self.write("my demo/notes.txt", "mine")
        text = self.rackdyno("demo", "--nodes", 12, "--weeks", 12, "--dir", "my demo").stdout
        self.assertFalse(earlier.exists())
        self.assertEqual(kept.read_text(), "mine")
        self.assertIn("Nothing in it was measured", text)
        self.assertIn(f"Report: {self.folder}/my demo/report.html", text)
        self.assertRegex(text, r"rackdyno analyze +--dir 'my demo'")

    def test_it_refuses_what_is_not_a_demo(self):
        self.rackdyno("check", self.plan(scored("real", "echo score: 1")))
        self.write("papers/runs/thesis.txt", "mine")
        before = sorted(self.folder.rglob("*"))
        self.assertIn("is a real workspace",
                      self.rackdyno("demo", "--dir", "rackdyno-data", status=2).stderr)
        self.assertIn("holds other files",
                      self.rackdyno("demo", env={"RACKDYNO_DIR": "papers"}, status=2).stderr)
        self.assertEqual(sorted(self.folder.rglob("*")), before)
        done = self.rackdyno("status", "--format", "json")
        self.assertNotIn("simulated", done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
