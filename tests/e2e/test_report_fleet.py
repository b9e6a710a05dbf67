"""The report's heat map, distributions, correlations, targets and runs, in a browser."""
import json
import random
import re
import time
import unittest
from pathlib import Path
from urllib.parse import quote

from browser import BrowserCase
from support import scored

HOSTILE = "<img src=x onerror=alert(1)>"
WEEK_S = 604800
TRACE_HEAD = "format_version,elapsed_s,meter,energy_j,power_w,clock_mhz,temp_c\n"


def route(*parts):
    return "#/" + "/".join(quote(part, safe="") for part in parts)


class FleetViews(BrowserCase):
    def take(self, rows, *more):
        """Imports rows of (target, week, value), with a clock that follows the value."""
        lines = [f'"{target}",{1700000000 + week * WEEK_S},{value!r},{1000 + value:.1f}\n'
                 for target, week, value in rows]
        self.rackdyno("import", self.write("in.csv", "target,time,value,mhz\n" + "".join(lines)),
                      "--benchmark", "b", "--cluster", "c", "--telemetry", "clock_mhz=mhz", *more)

    def test_a_fleet_from_its_map_to_a_run(self):
        noise = random.Random(1)
        names = [HOSTILE] + [f"n{i}" for i in range(1, 40)]
        self.take((name, week, noise.gauss(100, 0.3) * (0.8 if name == HOSTILE and week > 7 else 1))
                  for name in names for week in range(14))
        (group,) = self.answer("analyze", status=1)["groups"]
        browser = self.browser
        self.open_report(route="#/fleet")
        self.assertEqual(len(browser.links(".spots a")), 40)
        self.assertEqual(len(browser.links(".spots .heat-3")), 39)
        self.assertEqual(browser.each(".spots .heat-0.flagged", "decodeURIComponent(e.hash)"),
                         [f"#/target/c/{HOSTILE}"])

        browser.go("#/distributions")
        (series,) = browser.charts("c.getOption().series[0]")
        self.assertEqual([line["xAxis"] for line in series["markLine"]["data"]],
                         [group["p5"], group["p95"], group["median"]])
        self.assertEqual(sum(bar[2] for bar in series["data"]), 40 * 14 - 6)
        self.assertIn("Beyond the chart: 6 runs down to", browser.text())

        browser.go("#/correlations")
        self.assertIn(f"r = {group['correlations'][0]['between']:.2f} between", browser.text())
        self.assertEqual(browser.charts("c.getOption().series.map((s) => s.data.length)"),
                         [[39, 1]])
        self.assertIn(HOSTILE, browser.tooltip(series=1))

        browser.go("#/fleet")
        browser.click(".spots .flagged")
        self.assertEqual(browser.text("h1"), HOSTILE)
        drawn = {each["name"]: each["data"] for each in browser.charts("c.getOption().series")[0]}
        self.assertEqual([mark[0] for mark in drawn["Change"]], [1000 * (1700000000 + 8 * WEEK_S)])
        stored = self.rows("SELECT run, epoch_ms(time), value FROM results"
                           " WHERE target LIKE '<%' ORDER BY time")
        self.assertEqual(len(drawn["Runs"]), len(stored))
        for (drawn_time, value), (_, stored_time, stored_value) in zip(drawn["Runs"], stored):
            self.assertEqual(drawn_time, stored_time)
            self.assertAlmostEqual(value, stored_value, delta=0.00051)
        self.assertEqual(browser.links(".card:last-child a")[0], route("run", stored[-1][0]))
        browser.click(".card:last-child a")
        self.assertEqual(browser.text("h1"), f"b on {HOSTILE}")
        self.assertIn("An imported run has no trace", browser.text())
        self.assertEqual(browser.each("main img"), [])

    def test_a_large_group_has_a_short_name_and_its_cluster_is_shown_first(self):
        groups = ["+".join(f"n{i}" for i in range(first, first + 99)) for first in (1, 100, 199)]
        self.take(zip(groups, (0, 0, 0), (100, 100, 60)))
        self.rackdyno("import", self.write("other.csv", "target,value\nm,1\n"),
                      "--benchmark", "a", "--cluster", "a")
        browser = self.browser
        self.open_report(route="#/fleet")
        self.assertEqual(browser.each(".table", "e.scrollWidth - e.clientWidth"), [0, 0])
        browser.click(".card:last-child a")
        self.assertEqual(browser.text("h1"), "n199+…+n297 (99 nodes)")
        browser.click(".card:last-child .more button")
        self.assertEqual("+".join(browser.each(".names a")), groups[2])

    def test_a_history_marks_the_changes_that_no_longer_hold(self):
        noise = random.Random(2)
        levels = [100] * 10 + [80] * 10 + [100] * 10 + [90] * 10
        self.take(("n", week, noise.gauss(level, 0.2)) for week, level in enumerate(levels))
        self.open_report(route="#/target/c/n")
        drawn = {each["name"]: each["data"]
                 for each in self.browser.charts("c.getOption().series")[0]}
        self.assertEqual(sorted(mark[0] for mark in drawn["Change"]),
                         [1000 * (1700000000 + week * WEEK_S) for week in (10, 20, 30)])
        self.assertRegex(self.browser.text(), r"went from (99|100)\S* to (79|80)")

    def test_the_overview_and_the_map_leave_no_sick_node_out(self):
        made = self.answer("demo", "--nodes", 12, "--weeks", 12)
        self.env["RACKDYNO_DIR"] = made["workspace"]
        self.browser.open(made["report"])
        for part in (self.check_map, self.check_old_pairs, self.check_print, self.check_pair_dip):
            with self.subTest(part.__name__):
                part()

    def check_map(self):
        browser = self.browser
        self.assertRegex(browser.text("h1"), "12 nodes need attention, and 1 could not be tested$")
        self.assertIn("Simulated data", browser.text(".simulated"))
        self.assertRegex("\n".join(browser.each(".evidence li")), r"symbol_error by \d+, ")
        browser.go("#/fleet")
        self.assertIn(route("target", "demo", "g002"), browser.links(".matrix .flagged a"))
        self.assertNotIn(route("target", "demo", "g001"), browser.links(".matrix .flagged a"))
        self.assertEqual(browser.each(".spots .flagged", "e.firstChild.data"), ["g002/gpu2"])
        failed = browser.each(".card:last-child tbody tr:first-child td")
        self.assertEqual([failed[i] for i in (0, 2, 4)], ["c006", "–", "failed"])
        self.assertEqual(browser.eval("['c001+c002', 'c001+g001', 'g001/gpu0'].map((name) =>"
                                      " fleet.labels('partition', 'demo', name))"),
                         [["cpu"], ["cpu", "gpu"], ["gpu"]])

    def check_old_pairs(self):
        """The drained c008 had a partner last week. That says nothing of it now."""
        self.browser.go("#/fleet")
        self.rackdyno("export", "out.prom")
        exported = re.findall(r'^rackdyno_verdict.*target="(\w+\+\w+)"',
                              (self.folder / "out.prom").read_text(), re.M)
        mapped = [name for name in self.browser.each(".matrix th a") if "+" in name]
        self.assertCountEqual(exported, mapped)
        self.assertEqual({node for pair in mapped for node in pair.split("+")},
                         {f"c00{i}" for i in range(1, 8)} | {f"g00{i}" for i in range(1, 5)})

    def check_print(self):
        """A printer takes the page as it is right after the event."""
        self.browser.go(route("target", "demo", "c002"))
        pictures = "[...document.querySelectorAll('.plot canvas')].map((e) => e.toDataURL())"
        on_screen = self.browser.eval(pictures)
        printed = self.browser.eval(f"dispatchEvent(new Event('beforeprint')), {pictures}")
        self.browser.settle()
        self.assertTrue(on_screen != printed == self.browser.eval(pictures))
        self.assertNotIn("are shown", self.browser.text())
        self.browser.eval("dispatchEvent(new Event('afterprint'))")

    def check_pair_dip(self):
        """c002 was slow with every partner for four weeks."""
        weeks = sorted(Path(self.env["RACKDYNO_DIR"]).glob("runs/*-demo"))
        for week in weeks[4:8]:
            for path in week.glob("fabric/*c002*/*/result.json"):
                result = json.loads(path.read_text())
                result["metrics"][0]["value"] *= 0.8
                path.write_text(json.dumps(result))
        self.rackdyno("rebuild")
        self.open_report(route=route("target", "demo", "c002"))
        drawn = {each["name"]: each["data"]
                 for each in self.browser.charts("c.getOption().series")[-1]}
        self.assertEqual([time.strftime("%Y%m%d", time.gmtime(mark[0] / 1000))
                          for mark in drawn["Change"]], [weeks[4].name[:8], weeks[8].name[:8]])
        self.assertRegex(self.browser.text(), r"bandwidth went from 23\.\d+ GB/s to 18\.")

    def test_a_few_targets_are_a_table_and_a_long_history_says_that_it_is_thinned(self):
        rows = [(f"n{i}", 0, value) for i, value in enumerate([10, 10, 10, 12.5])]
        self.take(rows + [("long", step / 1000, 10) for step in range(6000)], "--lower-is-better")
        self.open_report(route="#/fleet")
        self.assertEqual(self.browser.text(".matrix td").split("\n"), ["0.0 %"] * 4 + ["−25.0 %"])
        self.browser.go("#/target/c/long")
        self.assertIn("5,000 of 6,000 runs are drawn", self.browser.text())
        self.assertEqual(self.browser.charts("c.getOption().series[0].data.at(-1)"),
                         [[1000 * int(1700000000 + 5.999 * WEEK_S), 10]])

    def test_measured_runs_show_their_trace_output_and_state_also_when_archived(self):
        command = f"echo '{HOSTILE}'; echo score: 7"
        plan = self.plan(scored("good", command), scored("bad", f"{command}; exit 3"), cluster="c")
        runs = self.answer("check", plan, "--repeat", 3, status=1)["runs"]
        good = sorted((run for run in runs if run["benchmark"] == "good"), key=lambda r: r["id"])
        for run, bios in zip(good, ("1", HOSTILE, HOSTILE)):
            state = {"format_version": 1, "state": {"bios.version": bios}}
            (self.run_folder(run) / "state.json").write_text(json.dumps(state))
        (self.run_folder(good[0]) / "trace.csv").write_text(TRACE_HEAD + "1,0,m,0,many,,\n")
        samples = ["0,m,0,100.5,,", "1,m,100,,,", "2,m,,,,", "3,m,200,120,,", "4,m,300,9"]
        (self.run_folder(good[2]) / "trace.csv").write_text(
            TRACE_HEAD + "\n".join(f"1,{line}".replace(",m,", f",{HOSTILE},") for line in samples))
        for node in range(11):
            (self.run_folder(good[1]) / f"trace-n{node}.csv").write_text(
                TRACE_HEAD + "1,0,m,0,100,,\n")
        (self.run_folder(good[1]) / "trace.csv").unlink(missing_ok=True)
        browser = self.browser
        for archived in (False, True):
            if archived:
                self.rackdyno("archive", good[0]["id"].split("/")[0])
                self.assertFalse(self.run_folder(good[0]).exists())
            self.open_report(route=route("target", "c", good[0]["target"]))
            self.assertIn(f"bios.version: 1 -> {HOSTILE}", browser.text())
            self.assertLessEqual({route("run", run["id"]) for run in runs}, set(browser.links()))
            browser.go(route("run", good[2]["id"]))
            self.assertEqual(browser.charts("c.getOption().series[0].data.map(String)"),
                             [["0,100.5", "2,NaN", "3,120"]])
            self.assertIn(f"{HOSTILE}: 100.5 W", browser.tooltip())
            self.assertEqual(browser.text("pre").strip(), f"{HOSTILE}\nscore: 7")
            browser.go(route("run", good[1]["id"]))
            self.assertEqual(browser.charts("c.getOption().series.length"), [8])
            self.assertIn("The charts leave out 3 nodes.", browser.text())
            browser.go(route("run", good[0]["id"]))
            self.assertIn("trace.csv is left out: line 2: its power_w is no number", browser.text())
        browser.go(route("run", next(run["id"] for run in runs if run["benchmark"] == "bad")))
        self.assertIn(HOSTILE, browser.text("pre"))
        browser.go("#/fleet")
        self.assertEqual(browser.text(".matrix .heat-failed"), "failed")


if __name__ == "__main__":
    unittest.main()
