"""`extract`, and a plan's "parser" and "telemetry"."""
from support import RACKDYNO_NODE, Case, findings

HPL = """T/V                N    NB     P     Q               Time                 Gflops
WR11C2R4       20000   192     2     2              60.00             8.8900e+01
HPL_pdgesv() start time Mon Mar  3 23:59:30 2025
HPL_pdgesv() end time   Tue Mar  4 00:00:30 2025
||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   2.5e-03 ...... PASSED
End of Tests.
"""
LIKWID = """| Runtime (RDTSC) [s] |    2 |    2 |
|     Clock [MHz]     | 2000 | 3000 |
|      Energy [J]     |  200 |    0 |
|      Power [W]      |  100 |    0 |
|   Energy DRAM [J]   |   20 |    0 |
|    Power DRAM [W]   |   10 |    0 |
+---------------------+------+------+
"""
ORDER = {"name": "order", "regex": r"^WR\S+\s+(\d+)"}


def figures(run):
    return [(metric["name"], metric["value"]) for metric in run["metrics"]]


class Extract(Case):
    def test_each_format_gives_the_figures(self):
        path = self.write("hpl.out", HPL)
        answer = self.answer("extract", "--parser", "hpl", "-", input=HPL, program=RACKDYNO_NODE)
        self.assertTrue(answer["valid"])
        self.assertEqual(answer["metrics"][0],
                         {"name": "rmax", "value": 88.9, "unit": "GFLOP/s", "better": "higher"})
        self.assertEqual(answer["details"]["end_local"], "2025-03-04T00:00:30")
        self.assertEqual(answer["warnings"], [])
        self.assertRegex(self.rackdyno("extract", "--parser", "hpl", path).stdout,
                         r"(?s)rmax +88\.9.*residual +PASSED")
        table = self.rackdyno("extract", "--parser", "hpl", "--format", "csv", path).stdout
        self.assertEqual(table.split(), ["metric,value,unit", "rmax,88.9,GFLOP/s", "time,60,s"])

    def test_an_invalid_result_has_no_figure(self):
        answer = self.answer("extract", "--parser", "hpl", "-", status=1,
                             input=HPL.replace("PASSED", "FAILED"))
        self.assertEqual((answer["valid"], answer["metrics"]), (False, []))
        self.assertIn("residual", answer["reason"])

    def test_bad_input_is_explained(self):
        self.write("hpl.out", HPL)
        for args, words in [(["--parser", "fio", "hpl.out"], "use the parser 'hpl'"),
                            (["--parser", "hlp", "hpl.out"], "unknown parser"),
                            (["hpl.out"], "add --parser hpl"),
                            (["--parser", "hpl", "gone"], "gone"),
                            (["--parser", "hpl", "."], "directory"),
                            (["--parser", "hpl", "-"], "cut short")]:
            done = self.rackdyno("extract", *args, status=2, input=HPL[:157])
            self.assertIn(words, done.stderr)
            self.assertEqual(done.stdout, "")


class InPlans(Case):
    def check(self, *benchmarks, status=0):
        self.write("hpl.out", HPL)
        self.write("likwid.out", LIKWID)
        plan = self.plan(*({"inputs": ["hpl.out", "likwid.out"], "command": "cat hpl.out",
                            "parser": "hpl", **benchmark} for benchmark in benchmarks))
        answer = self.answer("check", plan, status=status)
        return answer, {run["benchmark"]: run for run in answer["runs"]}

    def test_the_output_is_found_wherever_it_goes(self):
        _, runs = self.check({"name": "out"},
                             {"name": "err", "command": "echo hello; cat hpl.out >&2"},
                             {"name": "file", "command": "cp hpl.out x", "output_file": "x"})
        self.assertEqual([figures(run) for run in runs.values()],
                         [[("rmax", 88.9), ("time", 60)]] * 3)
        self.assertEqual(self.result(runs["out"])["details"]["n"], 20000)

    def test_each_expectation_lands_on_its_own_metric(self):
        answer, runs = self.check(
            {"name": "a", "expect": {"min": 100}, "metrics": [{**ORDER, "expect": {"min": 100}}]},
            {"name": "b", "expect": {"max": 100}, "metrics": [{**ORDER, "expect": {"max": 10}}]},
            status=1)
        self.assertEqual(figures(runs["a"]), [("rmax", 88.9), ("order", 20000), ("time", 60)])
        self.assertEqual(sorted((each["benchmark"], each["metric"]) for each in answer["findings"]),
                         [("a", "rmax"), ("b", "order")])

    def test_what_cannot_be_trusted_is_a_failed_run(self):
        answer, runs = self.check(
            {"name": "invalid", "command": "sed s/PASSED/FAILED/ hpl.out"},
            {"name": "stranger", "parser": "osu"},
            {"name": "twice", "metrics": [{**ORDER, "name": "time"}]}, status=1)
        self.assertEqual([kind for kind, _, _ in findings(answer)], ["failed"] * 3)
        for name, words in [("invalid", "residual check FAILED"), ("stranger", "parser 'hpl'"),
                            ("twice", "rename")]:
            self.assertEqual(runs[name]["metrics"], [])
            self.assertIn(words, self.result(runs[name])["reason"])

    def test_likwid_stands_in_for_our_meters(self):
        _, runs = self.check({"name": "with", "command": "cat hpl.out likwid.out",
                              "telemetry": "likwid"}, {"name": "without", "telemetry": "likwid"})
        self.assertEqual([runs["with"][key] for key in ("energy_j", "mean_power_w", "clock_mhz")],
                         [220, 110, 2500])
        self.assertEqual(self.result(runs["with"])["telemetry"]["source"], "likwid")
        self.assertIsNone(runs["without"]["energy_j"])
        self.assertIn("likwid-perfctr", self.result(runs["without"])["telemetry"]["reason"])

    def test_only_the_parser_changes_the_definition(self):
        _, runs = self.check({"name": "a"}, {"name": "b", "telemetry": "likwid"},
                             {"name": "c", "parser": None})
        a, b, c = (self.result(runs[name])["definition"] for name in "abc")
        self.assertEqual(a, b)
        self.assertNotEqual(a, c)

    def test_misplaced_keys_are_faults(self):
        for benchmark, words in [({"command": "x", "parser": "hlp"}, "unknown parser"),
                                 ({"probe": "triad", "parser": "hpl"}, "not with a probe"),
                                 ({"command": "x", "per": "pair", "telemetry": "likwid"},
                                  "one node")]:
            done = self.rackdyno("check", self.plan({"name": "a", **benchmark}), status=2)
            self.assertIn(words, done.stderr)
