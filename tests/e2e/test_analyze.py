"""`analyze`, `show` and `ack` on imported results: real fleets, and planted faults."""
import csv
import random
import unittest

from support import SHARED_DATA, Case, findings

DAY_S = 86400
START_S = 1_900_000_000  # 2030-03-17T17:46:40Z


class Imported(Case):
    def load(self, score, targets=20, days=40, benchmark="b", options=(), **columns):
        """Imports one result a day for each target. `score` and each of `columns` are functions of
        the target's number and the day."""
        noise = random.Random(1)
        lines = [",".join(["target", "time", "value", *columns])]
        for target in range(1, targets + 1):
            own = noise.gauss(1, 0.01)
            for day in range(days):
                value = score(target, day) * own * noise.gauss(1, 0.003)
                more = [str(column(target, day)) for column in columns.values()]
                lines.append(
                    ",".join(
                        [f"n{target}", str(START_S + day * DAY_S + target), f"{value:.5f}", *more]
                    )
                )
        self.write(f"{benchmark}.csv", "\n".join(lines) + "\n")
        self.rackdyno("import", f"{benchmark}.csv", "--benchmark", benchmark, *options)

    def kinds(self, *args, status=1):
        answer = self.answer("analyze", *args, status=status)
        return sorted((kind, target or "") for kind, _, target in findings(answer))


class RealFleet(Case):
    def setUp(self):
        super().setUp()
        if not SHARED_DATA.exists():
            self.skipTest("there is no ../shared/data")
        with open(SHARED_DATA / "fleet" / "expected.csv") as file:
            self.expected = {row["key"]: float(row["value"]) for row in csv.DictReader(file)}
        self.rackdyno(
            "import",
            SHARED_DATA / "fleet" / "longhorn-sgemm.csv",
            "--benchmark",
            "sgemm",
            "--target-column",
            "uuid",
            "--value-column",
            "perf",
            "--time-column",
            "ts",
            "--lower-is-better",
            "--telemetry",
            "power_w=pwr,clock_mhz=freq,temp_c=temp",
        )

    def test_longhorn_gives_its_known_figures_and_its_slow_gpu(self):
        answer = self.answer("analyze", status=1)
        (group,) = answer["groups"]
        self.assertEqual((group["runs"], group["targets"]), (8803, 392))
        for key in ("p5", "median", "p95"):
            self.assertAlmostEqual(group[key], self.expected[f"sgemm.dedup.{key}"], places=4)
        self.assertAlmostEqual(
            group["within_cv_pct"], self.expected["sgemm.median_within_gpu_cv"], 6
        )
        columns = {"clock_mhz": "freq", "temp_c": "temp", "power_w": "pwr"}
        self.assertEqual({each["with"] for each in group["correlations"]}, set(columns))
        for each in group["correlations"]:
            for view in ("pooled", "between", "within"):
                self.assertAlmostEqual(
                    each[view], self.expected[f"sgemm.r.{columns[each['with']]}.{view}"], 5
                )

        outliers = [found for found in answer["findings"] if found["kind"] == "outlier"]
        self.assertEqual(outliers[0]["target"], "GPU-87570fdd-b924-d1a1-8021-d92560f30d23")
        self.assertAlmostEqual(outliers[0]["deviation_pct"], -20.3, delta=0.3)
        self.assertRegex("\n".join(outliers[0]["evidence"]), r"power 2(49|50).* W, its peers' 29\d")
        medians = dict(self.rows("SELECT target, median(value) FROM results GROUP BY 1"))
        for found in outliers:
            self.assertGreater(
                medians[found["target"]], 1.05 * self.expected["sgemm.gpu_medians.median"]
            )
        by_cabinet = self.answer("analyze", "--group-by", "cabinet", status=1)["groups"]
        self.assertGreater(len(by_cabinet), 3)
        self.assertEqual(sum(group["runs"] for group in by_cabinet), 8803)


class OverTime(Imported):
    def test_a_healthy_fleet_with_a_stray_run_has_no_finding(self):
        self.load(lambda n, day: 60 if (n, day) in ((3, 20), (4, 39)) else 100)
        self.assertEqual(self.kinds(status=0), [])

    def test_a_step_has_its_time_size_and_readings(self):
        def sick(n, day):
            return n == 7 and day >= 25

        self.load(
            lambda n, day: 97 if sick(n, day) else 100,
            options=("--telemetry", "power_w=watts,clock_mhz=mhz"),
            watts=lambda n, day: 250 if sick(n, day) else 297,
            mhz=lambda n, day: 1200 if sick(n, day) else 1410,
        )
        (found,) = self.answer("analyze", status=1)["findings"]
        self.assertEqual(
            (found["kind"], found["target"], found["time"]),
            ("change", "n7", "2030-04-11T17:46:47.000Z"),
        )
        self.assertAlmostEqual(found["deviation_pct"], -3, delta=0.3)
        self.assertIn("power 250 W, before it was 297 W", found["evidence"])
        self.assertIn("power cap", found["likely_cause"])
        self.assertEqual(self.kinds("--min-change", "4", status=0), [])
        self.assertEqual(self.kinds("--to", "2030-04-10", status=0), [])
        self.assertEqual(self.kinds("--target", "n[1-6]", status=0), [])

    def test_more_time_is_a_negative_deviation(self):
        self.load(
            lambda n, day: 120 if n == 2 and day >= 30 else 100, options=["--lower-is-better"]
        )
        answer = self.answer("analyze", status=1)
        self.assertEqual(findings(answer), [("outlier", "b", "n2"), ("change", "b", "n2")])
        self.assertAlmostEqual(answer["findings"][1]["deviation_pct"], -20, delta=0.5)

    def test_drift(self):
        self.load(lambda n, day: 100 - (day / 10 if n == 5 else 0))
        self.assertEqual(self.kinds(), [("drift", "n5")])

    def test_a_shift_of_the_whole_group_is_one_finding(self):
        self.load(lambda n, day: 96 if day >= 20 else 100)
        self.assertEqual(self.kinds(), [("change", "")])

    def test_an_improvement_needs_no_attention(self):
        self.load(lambda n, day: 104 if day >= 20 else 100)
        self.assertEqual(self.kinds(status=0), [("change", "")])

    def test_a_target_that_has_recovered_is_no_finding(self):
        self.load(lambda n, day: 80 if (n == 2 and 5 <= day < 37) or (n == 3 and day < 39) else 100)
        answer = self.answer("analyze")
        self.assertEqual([found for found in answer["findings"] if found["deviation_pct"] < 0], [])

    def test_a_swapped_part_starts_a_new_history(self):
        self.load(
            lambda n, day: 80 if n == 2 and day < 30 else 100,
            options=("--uuid-column", "serial"),
            serial=lambda n, day: f"s{n}" if n != 2 or day < 30 else "new",
        )
        self.assertEqual(self.kinds(status=0), [])
        self.assertEqual(self.answer("show", "new")["name"], "n2")


class Traps(Imported):
    def test_silencing_a_gain_does_not_silence_a_later_loss(self):
        self.load(lambda n, day: 104 if day >= 10 else 100, days=20)
        (gain,) = self.answer("analyze")["findings"]
        self.rackdyno("ack", gain["id"], "--until", "1d", "--reason", "new compiler")
        self.rackdyno("import", "--remove", self.rows("SELECT campaign FROM campaigns")[0][0])
        self.load(lambda n, day: 60 if day >= 20 else 104 if day >= 10 else 100, days=30)
        self.assertEqual(self.kinds(), [("change", "")])

    def test_a_whole_group_that_falls_is_reported_at_once(self):
        self.load(lambda n, day: 50 if day == 39 else 100)
        (found,) = self.answer("analyze", status=1)["findings"]
        self.assertEqual((found["target"], found["confirmed"]), (None, False))

    def test_files_without_times_follow_each_other(self):
        for name, level, count in (("a", 100, 20), ("b", 90, 10)):
            rows = "".join(f"n1,{level + (i * 7 % 23) / 100}\n" for i in range(count))
            self.rackdyno(
                "import", self.write(f"{name}.csv", "target,value\n" + rows), "--benchmark", "b"
            )
        answer = self.answer("analyze", status=1)
        self.assertIn("10.0 % worse since run 21", answer["findings"][0]["summary"])
        self.assertEqual(answer["unjudged"][0]["targets"], ["n1"])

    def test_only_levels_of_the_same_era_are_compared(self):
        self.load(lambda n, day: 88 if day >= 30 else 100, targets=40)
        self.rackdyno("import", "--remove", self.rows("SELECT campaign FROM campaigns")[0][0])
        rows = (self.folder / "b.csv").read_text().splitlines()
        kept = [
            row
            for row in rows[1:]
            if int(row[1:].split(",")[0]) <= 15 or float(row.split(",")[2]) > 94
        ]
        gone = f"n99,{START_S - 300 * DAY_S},50"
        self.rackdyno(
            "import", self.write("c.csv", "\n".join([rows[0], *kept, gone])), "--benchmark", "b"
        )
        answer = self.answer("analyze", status=1)
        self.assertEqual(findings(answer), [("change", "b", None)])
        self.assertEqual(answer["unjudged"][0]["targets"], ["n99"])

    def test_a_loss_that_comes_with_other_hardware_is_a_change(self):
        self.load(
            lambda n, day: 50 if n == 2 and day >= 30 else 100,
            options=("--hardware-column", "kind"),
            kind=lambda n, day: "3 GPUs" if n == 2 and day >= 30 else "4 GPUs",
        )
        (found,) = self.answer("analyze", status=1)["findings"]
        self.assertEqual(found["evidence"], ["it has 3 GPUs; before it had 4 GPUs"])


class Distributions(Imported):
    def test_unlike_hardware_is_never_compared(self):
        self.load(
            lambda n, day: 50 if n <= 4 else 100,
            options=("--hardware-column", "cpu"),
            cpu=lambda n, day: "old" if n <= 4 else "new",
        )
        groups = self.answer("analyze")["groups"]
        self.assertEqual(
            [(group["hardware"], group["targets"], round(group["median"], -1)) for group in groups],
            [("new", 16, 100), ("old", 4, 50)],
        )

    def test_labels_and_filters(self):
        self.load(
            lambda n, day: 80 if n == 1 else 100,
            rack=lambda n, day: f"r{(n - 1) // 10}",
            partition=lambda n, day: "a" if n <= 2 else "b",
        )
        groups = self.answer("analyze", "--group-by", "rack", "--from", "2030-04-16", status=1)[
            "groups"
        ]
        self.assertEqual(
            [(group["label"], group["targets"], group["runs"]) for group in groups],
            [("r0", 10, 100), ("r1", 10, 100)],
        )
        self.assertAlmostEqual(groups[1]["within_cv_pct"], 0.3, delta=0.1)
        self.assertAlmostEqual(groups[1]["between_cv_pct"], 1, delta=0.6)
        # Two nodes alone could not be judged, but their peers elsewhere still count.
        self.assertEqual(self.kinds("--partition", "a"), [("outlier", "n1")])
        self.assertEqual(self.kinds("--partition", "b", status=0), [])
        lines = self.rackdyno("analyze", "--group-by", "rack", "--format", "csv", status=1).stdout
        self.assertEqual([row["rack"] for row in csv.DictReader(lines.splitlines())], ["r0", "r1"])
        for args, words in (
            (("--group-by", "rak"), "did you mean 'rack'?"),
            (("--benchmark", "it's"), "unknown benchmark"),
            (("--from", "2031-02-30"), "not a date"),
            (("--against", "x"), "no campaign"),
            (("--target", "n99"), "no result matches"),
        ):
            self.assertIn(words, self.rackdyno("analyze", *args, status=2).stderr)

    def test_correlations_whose_signs_disagree_are_warned_of(self):
        # Faster parts run hotter, but each is slower on its own hot days.
        self.load(
            lambda n, day: 100 + n / 5 - (day % 2) * 0.9,
            targets=40,
            options=("--telemetry", "temp_c=t"),
            t=lambda n, day: 50 + n / 2 + day % 2,
        )
        answer = self.answer("analyze")
        (found,) = answer["groups"][0]["correlations"]
        self.assertGreater(min(found["between"], found["pooled"], found["snapshot"]), 0.7)
        self.assertLess(found["within"], -0.7)
        self.assertIn("disagree in sign", answer["warnings"][0])


class ShowAndAck(Imported):
    def setUp(self):
        super().setUp()
        self.load(lambda n, day: 80 if n == 3 else 100, days=6, rack=lambda n, day: "r1")
        (self.finding,) = self.answer("analyze", status=1)["findings"]

    def test_show_leads_from_a_finding_to_its_target_and_its_run(self):
        shown = self.answer("show", self.finding["id"])
        self.assertEqual(
            (shown["finding"], shown["current"], len(shown["history"])), (self.finding, True, 6)
        )
        shown = self.answer("show", "n3")
        self.assertEqual((shown["findings"], len(shown["runs"])), ([self.finding], 6))
        self.assertAlmostEqual(shown["results"][0]["deviation_pct"], -20, delta=3)
        self.assertIn({"cluster": "imported", "key": "rack", "value": "r1"}, shown["labels"])
        self.assertEqual(self.answer("show", "n4")["findings"], [])
        shown = self.answer("show", self.finding["run"])
        self.assertEqual((shown["run"]["target"], shown["run"]["origin"]), ("n3", "imported"))
        for word in (self.finding["id"], "n3", self.finding["run"]):
            self.assertIn("n3", self.rackdyno("show", word).stdout)
        for word in ("n3x", "f-000000000000", "' OR true --", "../.."):
            self.rackdyno("show", word, status=2)

    def test_an_ack_silences_until_its_date_and_survives_a_rebuild(self):
        self.rackdyno("ack", self.finding["id"], "--until", "14d", "--reason", "fan ordered")
        self.rackdyno("rebuild")
        answer = self.answer("analyze")
        self.assertEqual(
            (answer["findings"], answer["acknowledged"][0]["ack"]["reason"]), ([], "fan ordered")
        )
        self.assertIn("fan ordered", self.rackdyno("analyze").stdout)
        self.rackdyno("ack", self.finding["id"], "--clear")
        self.assertEqual(self.kinds(), [("outlier", "n3")])

        record = self.answer("ack", self.finding["id"], "--until", "2100-01-01", "--reason", "x")
        self.assertEqual(record["until"], "2100-01-01T23:59:59.999Z")
        self.write(
            f"rackdyno-data/acks/{self.finding['id']}.json",
            {**record, "until": "2020-01-01T00:00:00Z"},
        )
        self.assertEqual(self.kinds(), [("outlier", "n3")])

    def test_a_bad_ack_is_refused(self):
        for args, words in (
            (("n3", "--until", "1d", "--reason", "x"), "rackdyno show n3"),
            (("f-000000000000", "--until", "1d", "--reason", "x"), "no finding"),
            ((self.finding["id"], "--until", "2020-01-01", "--reason", "x"), "has passed"),
            ((self.finding["id"], "--until", "1d"), "--reason"),
        ):
            self.assertIn(words, self.rackdyno("ack", *args, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
