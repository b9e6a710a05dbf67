"""`energy` over users' files and over recordings."""
import csv
import io
import unittest

from recorded import DEFAULTS, Series, write_recording
from support import SHARED_DATA, Case

START_S = 1711836000  # 2024-03-30 22:00 UTC, three hours before Europe's clocks went forward
HOUR_S = 3600


def steady(channel, power_w, from_s=0, to_s=2 * HOUR_S):
    return Series(channel, "W", [(START_S + s, power_w) for s in range(from_s, to_s + 1, 60)])


def named(rows):
    return {row["name"]: row for row in rows}


class Files(Case):
    def test_rates_are_weighted_by_when_the_energy_was_used(self):
        self.write("meter.csv", "time,meter (kWh)\n" + "".join(
            f"{START_S + hour * HOUR_S},{kwh}\n" for hour, kwh in enumerate((0, 10, 40, 60))))
        self.write("pue.csv", "time,pue\n2024-03-30T22:00Z,1.5\n2024-03-30T23:00Z,1.1\n"
                              "2024-03-31T00:00Z,1.2\n")
        self.write("grid.csv", "time,carbon_intensity\n2024-03-30T22:00Z,100\n"
                               "2024-03-30T23:00Z,500\n")
        args = ["meter.csv", "--pue", "pue.csv", "--carbon", "grid.csv", "--price", "0.25"]
        answer = self.answer("energy", *args)
        for key, value in {"energy_kwh": 60, "mean_power_w": 20000, "coverage": 1,
                           "facility_kwh": 15 + 33 + 24, "cost": 18, "cost_coverage": 1,
                           "carbon_kg": 1.5 + 16.5, "carbon_coverage": 2 / 3}.items():
            self.assertAlmostEqual(answer[key], value, msg=key)
        done = self.rackdyno("energy", *args)
        self.assertIn("18 kg CO2eq, PARTIAL: coverage 66.6 %", done.stdout)
        self.assertIn("not known for all of the window", done.stderr)

    def test_meters_polled_in_turn_are_partial_only_if_it_matters(self):
        for lag_s, complete in ((1, True), (30, False)):
            self.write("p.csv", "time,meter,power_w\n" + "".join(
                f"{START_S + s},a,900\n{START_S + s + lag_s},b,800\n" for s in range(0, 3601, 60)))
            self.assertEqual(self.answer("energy", "p.csv")["complete"], complete)
            self.assertEqual(self.rackdyno("energy", "p.csv", "--pue", 1.2).stdout.count("PARTIAL"),
                             0 if complete else 2)
        self.assertIn("coverage 0.04 %", self.rackdyno("energy", "p.csv", "--to",
                                                       START_S + 2500 * HOUR_S).stdout)

    def test_a_gap_is_no_zero(self):
        seconds = [*range(0, 901, 60), *range(2700, 3601, 60)]
        self.write("p.csv", "time,power_kw\n" + "".join(f"{START_S + s},2\n" for s in seconds))
        answer = self.answer("energy", "p.csv")
        self.assertEqual([answer[key] for key in ("energy_kwh", "mean_power_w", "coverage",
                                                  "estimated_kwh", "complete", "carbon_kg")],
                         [1, 2000, 0.5, 2, False, None])
        self.assertEqual(self.answer("energy", "p.csv", "--max-gap", "1h")["energy_kwh"], 2)

    def test_a_local_day_is_as_long_as_its_clocks_say(self):
        self.write("p.csv", "time,power_kw\n" + "".join(
            f"{START_S + hour * HOUR_S},1\n" for hour in range(30)))
        zone = ["p.csv", "--timezone", "Europe/Berlin"]
        answer = self.answer("energy", *zone, "--from", "2024-03-31", "--to", "2024-03-31")
        self.assertEqual((answer["energy_kwh"], answer["from"]), (23, "2024-03-30T23:00:00.000Z"))
        for time, words in ("2024-03-31 02:30", "never came"), ("2023-10-29 02:30", "came twice"):
            self.assertIn(words, self.rackdyno("energy", *zone, "--from", time, status=2).stderr)

    def test_what_would_be_wrong_is_refused(self):
        self.write("p.csv", "time,a,b\n" + "".join(
            f"{START_S + s},{100 + s % 2},50\n" for s in range(20)))
        for args, words in (
            (["p.csv", "--unit", "Wh"], "it is no counter"),
            (["p.csv", "--unit", "W", "--from", "2025-01-01"], "they run from 2024-03-30T22:00"),
            (["p.csv", "--unit", "W", "--channel", "c"], "unknown channel 'c'"),
            (["p.csv", "--unit", "W", "--rack", "r1"], "--site"),
            (["p.csv", "--boundary", "facility", "--pue", "1.2"], "include what --pue"),
            (["--unit", "W"], "describes a file"),
            ([], "rackdyno record"),
        ):
            self.assertIn(words, self.rackdyno("energy", *args, status=2).stderr)


class Recordings(Case):
    def test_a_site_is_added_up_once_and_what_is_missing_is_marked(self):
        site = {"defaults": DEFAULTS, "pue": 1.5,
                "racks": [
                    {"name": "r1", "pdus": "r1-a,r1-b", "subsystem": "compute",
                     "nodes": {"name": "n[1-2]", "cores": 10, "feeds": ["r1-a/[1-2]"],
                               "bmc": {"type": "snmp"}}},
                    {"name": "dead", "pdus": "dead-a,dead-b", "servers": 4},
                    {"name": "half", "pdus": "half-a", "unmetered_pdus": 1, "servers": 4},
                    {"name": "disks", "pdus": "disks-a", "subsystem": "storage"}],
                "meters": [{"name": "mains"}]}
        counter = Series("r1-b", "J", [(START_S + s, 2000 * s) for s in range(0, 7201, 60)], 1)
        write_recording(self.folder / "rackdyno-data", site, [
            steady("r1-a", 1000), counter, steady("r1-b", 1990), steady("r1-a/1", 400),
            steady("r1-a/2", 500), steady("n1-bmc", 390), steady("dead-a", 700),
            steady("half-a", 800), steady("disks-a", 500, to_s=HOUR_S), steady("mains", 9000)])
        answer = self.answer("energy")
        racks = named(answer["racks"])
        self.assertAlmostEqual(answer["energy_kwh"], 6 + 1.4 + 1.6 + 0.5)
        self.assertAlmostEqual(answer["facility_kwh"], 9.5 * 1.5)
        self.assertAlmostEqual(answer["coverage"], 4.5 / 7)
        self.assertEqual((answer["mean_power_w"], answer["boundary"]), (None, "node"))
        self.assertIn("Left out mains:", answer["warnings"][0])
        self.assertAlmostEqual(racks["r1"]["server_mean_w"], 1500)
        self.assertAlmostEqual(racks["r1"]["core_median_w"], 2990 / 20)
        for name, missing in ("dead", "dead-b"), ("half", "an unmetered PDU of rack half"):
            self.assertEqual([racks[name][key] for key in ("energy_kwh", "server_median_w",
                                                           "coverage", "missing")],
                             [None, None, 0.5, [missing]])
        self.assertAlmostEqual(named(answer["subsystems"])["storage"]["estimated_kwh"], 1)

        window = ["--from", START_S + 30, "--to", START_S + 1830]
        nodes = self.answer("energy", "--node", "n[1-2]", *window)
        self.assertAlmostEqual(nodes["energy_kwh"], 0.45)
        self.assertEqual(self.answer("energy", "--subsystem", "storage", *window)["coverage"], 1)
        table = self.rackdyno("energy", "--rack", "r1", "--by", "node", "--format", "csv").stdout
        self.assertEqual([(row["name"], row["energy_kwh"]) for row in csv.DictReader(
            io.StringIO(table))], [("n1", "0.8"), ("n2", "1"), ("total", "6")])
        self.assertRegex(self.rackdyno("energy").stdout, r"dead +- .*no readings of dead-b")
        self.assertIn("is a part of", self.rackdyno("energy", "--channel", "r1-*", "--channel",
                                                    "r1-a/1", status=2).stderr)


@unittest.skipUnless(SHARED_DATA.exists(), "there is no shared data")
class Published(Case):
    def test_core_phases(self):
        for name, options, start, end, power_w in (
            ("ornl-frontier", ["--unit", "W"], "04-29 01:12:46", "04-29 03:24:55", 22703590),
            ("megware-alex", ["--column=Node Power"], "04-28 22:02:36", "04-28 22:07:52", 176740),
            ("megware-grete", [], "05-06 18:53:23", "05-06 18:56:47", 100010),
        ):
            answer = self.answer("energy", SHARED_DATA / f"power/{name}.csv", *options,
                                 "--from", f"2023-{start}", "--to", f"2023-{end}")
            self.assertAlmostEqual(answer["mean_power_w"] / power_w, 1, delta=0.0025)
            self.assertEqual(answer["coverage"], 1)

    def test_nodes_and_their_total_are_not_added(self):
        done = self.rackdyno("energy", SHARED_DATA / "power/megware-alex.csv", status=2)
        self.assertIn("'Total Power (W)' seems to include the others", done.stderr)

    def test_claix_as_a_long_table(self):
        answer = self.answer("energy", SHARED_DATA / "power/claix-gpu/pdus.parquet", "--unit", "Wh",
                             "--from", 1727417700, "--to", 1727418600, "--scale", "44[34]/*=2")
        self.assertAlmostEqual(answer["mean_power_w"], 72380.8, places=3)
        self.assertIn("unit of '443/2' looks wrong", answer["warnings"][0])

    def test_two_gpus_in_turn(self):
        answer = self.answer("energy", SHARED_DATA / "outputs/nvidia-smi/log_nounits.csv")
        self.assertEqual((list(named(answer["channels"])), answer["boundary"]),
                         (["gpu0", "gpu1"], "device"))

    def test_the_table_of_racks(self):
        """Each rack has the paper's median and P75, though neither of its PDUs has half of them."""
        racks = list(csv.DictReader((SHARED_DATA / "htc/table1.csv").read_text().splitlines()))
        self.write("site.json", {"defaults": DEFAULTS, "racks": [
            {"name": rack["rack"], "pdus": "{rack}-a,{rack}-b", "servers": int(rack["servers"]),
             "cores": int(rack["logical_cores"])} for rack in racks]})
        lines = ["time," + ",".join(f"{r['rack']}-{side} (W)" for r in racks for side in "ab")]
        for minute in range(200):
            cells = []
            for rack in racks:
                median, p75 = float(rack["rack_med_w"]), float(rack["rack_p75_w"])
                stage = sum(minute >= start for start in (70, 130, 170))
                power_w = (median / 2, median, p75, 2 * p75)[stage]
                cells += [power_w * share for share in ((0.25, 0.75), (0.75, 0.25))[minute % 2]]
            lines.append(f"{START_S + 60 * minute}," + ",".join(map(str, cells)))
        self.write("pdus.csv", "\n".join(lines))
        found = named(self.answer("energy", "pdus.csv", "--site", "site.json")["racks"])
        self.assertEqual(len(found), 11)
        for rack in racks:
            for unit, delta in ("server", 0.07), ("core", 0.006):
                for ours, theirs in ("median", "med"), ("p75", "p75"):
                    self.assertAlmostEqual(found[rack["rack"]][f"{unit}_{ours}_w"],
                                           float(rack[f"{unit}_{theirs}_w"]), delta=delta)


if __name__ == "__main__":
    unittest.main()
