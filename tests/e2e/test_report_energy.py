"""The report's sweeps, racks, Green500 sheets and trials, and the answers saved for them."""
import json
import math
import unittest
from urllib.parse import quote

from browser import BrowserCase
from recorded import DEFAULTS, Series, write_recording
from support import SHARED_DATA, Case
from test_green500 import CLAIX

HOSTILE = "<img src=x onerror=alert(1)>{a|b}"
DAY_S = 86400
END_S = 20000 * DAY_S
CLOCKS = range(600, 1441, 60)
SITE = {"pue": 1.5, "carbon": "grid.csv", "price": 0.25, "defaults": DEFAULTS,
        "racks": [{"name": "r[1-2]", "pdus": "{rack}-a"}]}


def gpu_power_w(mhz):
    return 50 + 0.1 * mhz + 4e-4 * max(0, mhz - 1020) ** 2


def interval(mean, half):
    return {"mean": mean, "low": mean - half, "high": mean + half}


class EnergyViews(BrowserCase):
    def data(self, section):
        return self.browser.eval(f"report.sections.{section}")

    def series(self, chart, name):
        """The [x, y] of a chart's series."""
        found = self.browser.charts("c.getOption().series.map(({name, data}) => [name, data])")
        return [item["value"] if isinstance(item, dict) else item
                for item in dict(found[chart])[name]]

    def assert_shows(self, *phrases):
        text = self.browser.text()
        for phrase in phrases:
            self.assertIn(phrase, text)
        self.assertNotRegex(text, "undefined|NaN|null|object Object")
        self.assertEqual(self.browser.each("main img"), [])

    def test_sweeps_of_a_fleet_a_packing_and_a_campaign(self):
        rows = "".join(f"{target},{mhz},{gpu_power_w(mhz) + more_w},{mhz}\n" for mhz in CLOCKS
                       for target, more_w in ((HOSTILE, -2), ("n2", 2)))
        self.write("fleet.csv", "target,clock_mhz,power_w,perf\n" + rows)
        self.write("packs.csv", "server,jobs,cores,elapsed_s,power_w\n"
                                "a,0,0,,200\na,1,8,3000,240\na,2,8,3200,280\na,4,8,3600,360\n")
        swept = self.answer("sweep", "--param", "size=1,2", "--settle", "0s", "--warm-up", 0,
                            "--repeat", 1, "--meter", "command:echo 100", "--perf-regex",
                            r"score: (\S+)", "--", "sh", "-c",
                            "sleep 0.2; echo score: $RACKDYNO_PARAM_SIZE")
        fit = self.answer("fit", "fleet.csv", "--power-budget-w", 400, "--save", "fleet")
        self.rackdyno("fit", "packs.csv", "--save", "packs")
        self.write("rackdyno-data/fits/torn.json", "{")
        self.open_report(route="#/sweeps")
        self.assertIn("torn.json", " ".join(self.browser.eval("report.notes")))
        self.assertNotIn("#/racks", self.browser.links("nav a"))
        self.assertEqual(self.data("sweeps")[0]["answer"]["best_efficiency"],
                         swept["best_efficiency"])
        self.assert_shows(swept["campaign"], swept["recommendation"]["summary"],
                          "There is no model")

        self.browser.go("#/sweeps/fleet")
        self.assert_shows(fit["recommendation"]["summary"], HOSTILE, "a budget of 400 W")
        for mhz, power_w in self.series(0, "Model"):
            self.assertAlmostEqual(power_w, gpu_power_w(mhz), delta=2)
        self.assertEqual([perf for perf, _ in self.series(2, "Pareto front")],
                         [point["perf"] for point in fit["points"] if point["pareto"]])
        self.assertIn("gpu-clock 600 MHz", self.browser.tooltip())
        route = "#/sweeps/fleet/" + quote(HOSTILE, safe="()")
        self.assertIn(route, self.browser.links())
        self.browser.go(route)
        self.assert_shows("Only " + HOSTILE)
        self.assertAlmostEqual(self.series(0, "Measured")[0][1], gpu_power_w(600) - 2)

        self.browser.go("#/sweeps/packs")
        self.assert_shows("Use 4 jobs × 8 cores", "W = 200 + 5 × busy threads")
        self.assertAlmostEqual(self.series(1, "Pareto front")[-1][1], 4 / 0.360)

    def test_racks_show_the_last_week_as_energy_accounts_it(self):
        times = range(END_S - 8 * DAY_S, END_S + 1, 600)
        unread = range(END_S - DAY_S + 1, END_S - DAY_S // 2)
        write_recording(self.folder / "rackdyno-data", SITE, [
            Series("r1-a", "W", [(time, 2000) for time in times]),
            Series("r2-a", "W", [(time, 1000) for time in times if time not in unread])])
        self.write("rackdyno-data/readings/2001-01-01/00.txt", "damage that is never read\n")
        self.write("grid.csv", "time,carbon\n" + "".join(
            f"{time},{400 if time < END_S - DAY_S else 200}\n" for time in times[::6]))
        self.write("pdus.csv", f"time,{HOSTILE} (W),b (W)\n" + "".join(
            f"{time},100,200\n" for time in times[:7]))
        self.assertNotIn("trace", self.answer("energy", self.folder / "pdus.csv", "--save", "hour"))
        self.open_report(route="#/racks")
        shown = self.data("racks")[0]["answer"]
        told = self.answer("energy", "--from", shown["from"], "--to", shown["to"])
        self.assertEqual(shown["rows"], told["racks"])
        self.assertEqual(shown["duration_s"], 7 * DAY_S)
        self.assertAlmostEqual(shown["carbon_kg"], 1.5 * (432 * 0.4 + 60 * 0.2))
        self.assert_shows("492 kWh", "Partial: 96.4 %", "277.2 kg", "184.5", "estimated 504 kWh")
        total = [power_w for _, power_w in self.series(0, "Total")]
        self.assertEqual(total, [3000] * 288 + [None] * 24 + [3000] * 24)
        self.assertEqual({power_w for _, power_w in self.series(1, "r1")}, {2000})
        self.assertEqual({value for _, value in self.series(2, "Intensity")}, {400, 200})
        self.browser.go("#/racks/hour")
        self.assert_shows("0.3 kWh", HOSTILE, "from pdus.csv.")
        self.assertNotIn(str(self.folder), json.dumps(self.data("racks")[1]))

        (self.folder / "grid.csv").unlink()
        self.open_report(route="#/racks")
        self.assert_shows("492 kWh", "grid.csv")
        self.assertIsNone(self.data("racks")[0]["answer"]["carbon_kg"])

    def test_a_long_green500_run_is_merged_and_keeps_its_gap(self):
        seconds = [second for second in range(4001) if not 100 < second < 200]
        self.write("pdu.csv", "time,pdu (W)\n" + "".join(
            f"{END_S + second},{5000 if 400 < second <= 3600 else 2000}\n" for second in seconds))
        self.write("hpl.json", {
            "level": 3, "rmax_gflops": 100000,
            "run": {"from": "2024-10-04T00:00:00Z", "to": "2024-10-04T01:06:40Z"},
            "core": {"from": "2024-10-04T00:06:40Z", "to": "2024-10-04T01:00:00Z"},
            "node_sets": [{"name": HOSTILE, "total": 4, "measured": 4}],
            "meters": [{"file": "pdu.csv"}]})
        self.rackdyno("green500", "hpl.json", "--save", "long", status=1)
        self.open_report(route="#/green500")
        self.assert_shows("(GFLOPS/W)\n20\n", "not the Level 3 that is claimed", HOSTILE,
                          "Idle: give")
        spans = self.data("green500")[0]["answer"]["trace"]["spans"]
        self.assertLessEqual(len(spans), 1501)
        self.assertAlmostEqual(sum((to - start) * power_w for start, to, power_w in spans),
                               3200 * 5000 + 701 * 2000, delta=2000)
        self.assertEqual([power_w for _, power_w in self.series(0, "Power")].count(None), 1)
        self.assertEqual(self.series(0, "Core mean"),
                         [[(END_S + 400) * 1000, 5000], [(END_S + 3600) * 1000, 5000]])

    @unittest.skipUnless(SHARED_DATA.is_dir(), "there is no shared data")
    def test_real_measurements(self):
        for name in ("hpl.log", "pdus.csv"):
            self.write(name, (SHARED_DATA / "power" / "claix-gpu" / name).read_bytes())
        self.rackdyno("green500", self.write("claix.json", CLAIX), "--save", "claix")
        fit = self.answer("fit", SHARED_DATA / "sweeps" / "firestarter-a100.csv", "--keep-plateau",
                          "--save", "a100")
        self.open_report(route="#/green500")
        self.assert_shows("33.804", "Partial metering", "154,952.6", "For Level 3")
        self.browser.go("#/sweeps")
        drawn = dict(self.series(0, "Model"))
        errors = [drawn[point["requested_mhz"]] - point["power_w"] for point in fit["points"]]
        self.assertAlmostEqual(math.hypot(*errors) / math.sqrt(len(errors)), fit["model"]["rmse_w"])

    def test_trials(self):
        def arm(name, saving_pct, **more):
            figures = {"mean_power_w": interval(400 - 4 * saving_pct, 3),
                       "late_pct": interval(0.2, 0.1)}
            if saving_pct:
                figures.update(saving_pct=interval(saving_pct, 1.5),
                               throughput_change_pct=interval(-0.5, 0.25),
                               late_change_points=interval(0, 0.1))
            return {"name": name, **figures, "steps": [{**figures, "counted": True}] * 2, **more}

        settings = {"card": "A100", "mode": "standard", "gpus": ["0"], "min_saving_pct": 2,
                    "ttft_limit_s": 2, "tpot_limit_s": 0.1,
                    "url": "http://user:secret@127.0.0.1:1",
                    "steps": [{"kind": "rate", "level": level} for level in (1, 2)]}
        write_recording(self.folder / "rackdyno-data", None, [])
        self.write("rackdyno-data/trials/20310101-000000/trial.json",
                   {"status": "failed", "problem": "the engine died", "settings": settings,
                    "rounds": 0, "rounds_planned": 6})
        self.write("rackdyno-data/trials/20310102-000000/trial.json", {
            "status": "finished", "model": HOSTILE, "settings": settings, "rounds": 6,
            "recommended": "governor", "fixed_clock_mhz": 1110, "arms": [
                arm("default", 0), arm("fixed", 1, verdict="inconclusive", reason=HOSTILE),
                arm("governor", 20, verdict="gain", reason="it saves a fifth")]})
        self.open_report(route="#/trials")
        self.assert_shows("Use the governor", "It saves a fifth.", "Inconclusive", HOSTILE,
                          "20.0 ± 1.5", "Fixed 1110 MHz", "(TPOT) over 100 ms")
        self.assertEqual(self.browser.charts("c.getOption().series[1].data")[0],
                         [[0, -0.5, 2.5], [1, 18.5, 21.5]])
        self.assertNotIn("secret", json.dumps(self.data("trials")))
        self.browser.go("#/trials/20310101-000000")
        self.assert_shows("not finished: 0 of 6 rounds", "The engine died.")
        self.assertNotIn("default clocks", self.browser.text())


class Saving(Case):
    def test_nothing_is_saved_unasked_or_under_a_bad_name(self):
        table = self.write("clocks.csv", "clock_mhz,power_w,perf\n900,100,9\n1200,200,12\n")
        plain = self.answer("fit", table)
        for command in ("fit", "energy", "green500"):
            refusal = self.rackdyno(command, table, "--save", "../up", status=2).stderr
            self.assertIn("--save takes a name", refusal)
        self.assertFalse((self.folder / "rackdyno-data").exists())
        self.assertEqual(self.answer("fit", table, "--save", "one"), plain)
        saved = json.loads((self.folder / "rackdyno-data/fits/one.json").read_text())
        self.assertEqual(saved["answer"]["points"], plain["points"])

    def test_a_site_with_an_implausible_intensity_is_refused(self):
        site = self.write("site.json", {**SITE, "carbon": 40000})
        self.assertIn("carbon", self.rackdyno("record", site, "--dry-run", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
