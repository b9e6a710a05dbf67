"""Importing results from users' tables."""
import unittest

from support import SHARED_DATA, Case

LOG = """Node,Timestamp,Value (ms),Power (kW),Rack ID
n1,2024-02-01 10:00:00,12.5,0.25,r1
n2,2024-01-31 10:00:00,1.5 s,NA,r2
n1,2024-01-30 10:00:00,13,0.5,
n1,2024-02-01 10:00:00,12.5,0.25,r1
n3,2024-01-31 10:00:00,,0.3,r2
"""
RESULTS = "SELECT target, time, value, mean_power_w, repeat FROM results ORDER BY value"
EXPECTED = [("n1", "2024-02-01T10:00:00Z", 12.5, 250, 1),
            ("n1", "2024-01-30T10:00:00Z", 13, 500, 2),
            ("n2", "2024-01-31T10:00:00Z", 1500, None, 1)]


class Import(Case):
    def take(self, name, *args):
        return self.answer("import", name, "--benchmark", "b", *args)

    def refusal(self, name, *args):
        return self.rackdyno("import", name, "--benchmark", "b", *args, status=2).stderr

    def test_rows_labels_and_rebuild(self):
        self.write("log.csv", LOG.replace("\n", "\r\n").encode("utf-16"))
        answer = self.take("log.csv", "--telemetry", "power_w=power", "--lower-is-better")
        self.assertEqual([answer[key] for key in ("rows", "duplicates", "without_value", "runs")],
                         [5, 1, 1, 3])
        self.assertIn("UTC", answer["notes"][0])
        self.assertEqual(self.rows(RESULTS), EXPECTED)
        self.assertEqual(self.rows("SELECT target, key, value FROM labels ORDER BY 1"),
                         [("n1", "rack_id", "r1"), ("n2", "rack_id", "r2")])
        self.assertEqual(self.answer("rebuild")["imports"], 1)
        self.assertEqual(
            self.rows("SELECT campaign, origin, metric, unit, better, count(DISTINCT run),"
                      " count(DISTINCT series) FROM internal.result GROUP BY ALL"),
            [(answer["id"], "imported", "value", "ms", "lower", 3, 2)])

    def test_the_time_that_goes_with_a_date_is_no_label(self):
        self.write("t.csv", "node,date,time,value,rack\nn1,2024-02-01,10:30:00,1,r1\n")
        answer = self.take("t.csv", "--dry-run")
        self.assertEqual((answer["first_time"], answer["label_keys"]),
                         ("2024-02-01T10:30:00.000Z", ["rack"]))

    def test_a_time_that_is_taken_for_a_score_gets_a_note(self):
        self.write("t.csv", "node,runtime_s,x (ms),steps_per_ms\nn1,1,2,3\n")
        for column, more, doubted in (("runtime_s", (), True), ("x", (), True),
                                      ("x", ("--lower-is-better",), False),
                                      ("steps_per_ms", (), False)):
            notes = self.take("t.csv", "--dry-run", "--value-column", column, *more)["notes"]
            self.assertEqual("looks like a time" in " ".join(notes), doubted, column)

    def test_an_unfinished_kernel_tuner_cache(self):
        self.write("cache.json", '{"tune_params_keys": ["block"], "cache": {\n'
                   '"32": {"block": 32, "time": 2.5, "times": [2, 3], "nvml_power": 140},\n'
                   '"64": {"block": 64, "time": "RuntimeFailedConfig"},\n')
        answer = self.take("cache.json", "--target", "n1", "--value-column", "time_ms",
                           "--lower-is-better", "--telemetry", "power_w=nvml_power")
        self.assertEqual((answer["without_value"], answer["unit"]), (1, "ms"))
        self.assertEqual(self.rows(RESULTS), [("n1", None, 2.5, 140, 1)])

    def test_a_grown_copy_adds_only_its_new_rows_and_outlives_the_first(self):
        first = self.take(self.write("log.csv", LOG))
        self.assertIsNone(self.take("log.csv")["id"])
        resaved = (LOG + "n4,2024-02-02 10:00:00,14,0.3,r2\n").replace(",", ";").replace(".", ",")
        grown = self.take(self.write("grown.csv", resaved))
        self.assertEqual((grown["new_runs"], grown["already_imported"]), (1, 3))
        owners = "SELECT campaign, count(*) FROM results GROUP BY 1 ORDER BY 2"
        self.assertEqual(self.rows(owners), [(grown["id"], 1), (first["id"], 3)])
        self.rackdyno("import", "--remove", first["id"])
        self.assertEqual(self.rows(owners), [(grown["id"], 4)])

    def test_a_contradiction_is_refused_or_replaces(self):
        first = self.take(self.write("log.csv", LOG))
        self.assertIn("--replace", self.refusal("log.csv", "--lower-is-better"))
        self.assertIn("--replace", self.refusal("log.csv", "--timezone", "+02:00"))
        self.assertIn("higher is better",
                      self.refusal(self.write("more.csv", LOG + "\n"), "--lower-is-better"))
        second = self.take("log.csv", "--lower-is-better", "--replace")
        self.assertEqual(second["replaces"], first["id"])
        self.assertEqual(self.rows("SELECT better, count(*) FROM results GROUP BY 1"),
                         [("lower", 3)])

    def test_a_failure_or_a_dry_run_leaves_nothing(self):
        rows = "".join(f"n1,{value}\n" for value in range(5000))
        self.write("bad.csv", f"node,value\n{rows}n2,about 3\n")
        self.assertIn("line 5002: 'about 3'", self.refusal("bad.csv"))
        self.assertIn("did you mean 'value'", self.refusal("bad.csv", "--value-column", "valeu"))
        self.assertEqual(self.take(self.write("log.csv", LOG), "--dry-run")["new_runs"], 3)
        self.assertFalse((self.folder / "rackdyno-data").exists())

    def test_parquet_keeps_times_and_digits(self):
        self.take(self.write("log.csv", LOG), "--telemetry", "power_w=power")
        self.rackdyno("query", "COPY (FROM results ORDER BY value) TO 'r[1].parquet'")
        self.take("r[1].parquet", "--dir", "other")
        self.assertEqual(self.rows(RESULTS, "--dir", "other"), EXPECTED)

    def test_a_damaged_import_is_named_and_left_out(self):
        answer = self.take(self.write("one.csv", "value\n3\n"), "--target", "n1")
        self.write(f"rackdyno-data/imports/{answer['id']}/rows.parquet", "PAR1")
        self.assertIn("rows.parquet", self.rackdyno("rebuild", status=2).stderr)
        self.assertEqual(self.rows("FROM results"), [])

    def test_a_real_fleet(self):
        path = SHARED_DATA / "fleet" / "longhorn-sgemm.csv"
        if not path.exists():
            self.skipTest(f"no {path}")
        answer = self.take(path, "--target-column", "uuid", "--value-column", "perf")
        self.assertEqual((answer["rows"], answer["duplicates"]), (11087, 2284))
        self.assertEqual(self.rows("SELECT count(*), count(DISTINCT target), count(*) - count(time)"
                                   " FROM runs"), [(8803, 392, 8)])


if __name__ == "__main__":
    unittest.main()
