"""green500 and green500 plan, on published measurements and on made ones."""
import csv
import json
import unittest

from recorded import DEFAULTS, Series, write_recording
from support import FAKE_NVML, ROOT, SHARED_DATA, Case

POWER = SHARED_DATA / "power"
CLAIX = """
{ "rules": "2.0", "timezone": "Europe/Berlin", "hpl_log": "hpl.log",
  "run": { "from": "2024-09-27 11:16:15", "to": "2024-09-27 11:22:29" },
  "idle": { "from": "2024-09-27 08:15:00", "to": "2024-09-27 08:30:00" },
  "node_sets": [{ "name": "gpu", "total": 36, "measured": 36 }],
  "subsystems": [{ "name": "interconnect", "method": "measured" },
                 { "name": "storage", "method": "estimated", \
"basis": "two PDUs stand in for their twins" }],
  "meters": [{ "file": "pdus.csv", "unit": "Wh", "scale": { "443#2": 2, "444#1": 2 },
               "position": "upstream", "accuracy_pct": 1, "sample_rate_hz": 5000, \
"supply": "ac" }] }
"""
GOOD = {"position": "upstream", "accuracy_pct": 1, "sample_rate_hz": 5000, "supply": "ac"}

START_S = 1727427600  # 11:00 in Berlin
CORE_S = (START_S + 1080, START_S + 1320)
HPL_LOG = """T/V                N    NB     P     Q               Time                 Gflops
WR11C2R4      500000   256     8     8             240.01             3.4721e+05
HPL_pdgesv() start time Fri Sep 27 11:18:00 2024
HPL_pdgesv() end time   Fri Sep 27 11:22:00 2024
||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   1.9e-03 ...... PASSED
"""
TIMES = {"timezone": "Europe/Berlin", "hpl_log": "hpl.log",
         "run": {"from": "2024-09-27 11:16:00", "to": "2024-09-27 11:23:00"},
         "idle": {"from": "2024-09-27 11:05:00", "to": "2024-09-27 11:15:00"}}
SECONDS = range(START_S, START_S + 1500, 5)


def counter_j(busy_w, second):
    """Of a node that idles at 100 W."""
    busy_s = min(max(second, CORE_S[0]), CORE_S[1]) - CORE_S[0]
    return 100 * (second - START_S) + (busy_w - 100) * busy_s


def levels(answer):
    return {aspect["name"]: aspect["level"] for aspect in answer["aspects"]}


@unittest.skipUnless(POWER.exists(), "the published measurements are absent")
class Published(Case):
    def claix(self, text=CLAIX):
        for name in ("hpl.log", "pdus.csv"):
            self.write(name, (POWER / "claix-gpu" / name).read_bytes())
        return self.write("claix.json", text)

    def test_claix_gives_its_submission(self):
        text = self.rackdyno("green500", self.claix(), "--output", "out").stdout
        for words in ("154952.640 W", "131398.054 W", "72380.800 W", "33.804 GFLOPS/W", "Level 2",
                      "unit of '443#2' looks wrong", "unit of '444#1' looks wrong", "For Level 3"):
            self.assertIn(words, text)
        answer = json.loads((self.folder / "out" / "figures.json").read_text())
        self.assertEqual((answer["rules"], answer["level"], answer["partial"]), ("2.0", 2, True))
        self.assertEqual([name for name, level in levels(answer).items() if level < 3],
                         ["subsystems"])
        with open(self.folder / "out" / "series.csv") as file:
            core = [float(row["power_w"]) for row in csv.DictReader(file) if row["phase"] == "core"]
        self.assertAlmostEqual(sum(core) / 50, 154952.640, 2)
        with open(self.folder / "out" / "readings.csv") as file:
            self.assertEqual(len(list(csv.DictReader(file))), 16 * (76 + 181))

    def test_claix_with_its_two_racks_in_kwh(self):
        answer = self.answer("green500", self.claix(CLAIX.replace('": 2', '": 2000')))
        self.assertAlmostEqual(answer["gflops_per_w"], 32.020, 3)
        self.assertNotIn("looks wrong", " ".join(answer["warnings"]))

    def test_claix_in_the_wrong_zone(self):
        path = self.claix(CLAIX.replace("Europe/Berlin", "UTC"))
        done = self.rackdyno("green500", path, status=2)
        self.assertIn("2 h earlier: a time zone looks wrong", done.stderr)

    def test_traces_give_their_core_means(self):
        traces = [("ornl-frontier", "2023-04-29 01:12:46", "03:24:55", {"unit": "W"}, 22703590),
                  ("megware-alex", "2023-04-28 22:02:36", "22:07:52", {"columns": "Node Power"},
                   176740),
                  ("megware-grete", "2023-05-06 18:53:23", "18:56:47", {}, 100010)]
        for name, start, end, keys, published_w in traces:
            with self.subTest(name):
                answer = self.answer("green500", self.write("trace.json", {
                    "core": {"from": start, "to": start[:11] + end}, "rmax_gflops": 1e6,
                    "meters": [{"file": str(POWER / f"{name}.csv"), **keys}]}))
                self.assertLess(abs(answer["core"]["mean_power_w"] / published_w - 1), 0.0025)
                self.assertEqual((answer["level"], levels(answer)["timing"]), (0, 1))
                self.assertIsNone(answer["idle"]["mean_power_w"])


class Made(Case):
    def setUp(self):
        super().setUp()
        self.write("hpl.log", HPL_LOG)

    def table(self, name, columns, value):
        rows = [",".join(map(str, [second, *(value(k, second) for k in range(columns))]))
                for second in SECONDS]
        self.write(name, "\n".join([",".join(["time", *(f"n{k}" for k in range(columns))]), *rows]))

    def judge(self, submission, **more):
        return self.answer("green500", self.write("submission.json", submission), **more)

    def test_the_example(self):
        self.table("nodes.csv", 20, lambda k, second: counter_j(690 + k, second) / 3600)
        self.table("switches.csv", 1, lambda k, second: 940)
        path = self.write("example.json", (ROOT / "examples" / "green500.json").read_text())
        text = self.rackdyno("green500", path).stdout
        for words in (f"{160 * 699.5 + 1000 + 4400:.3f} W", "from partial metering, Level 2",
                      "At 95 % confidence"):
            self.assertIn(words, text)
        self.assertNotIn("provided", text)
        submission = json.loads((self.folder / "example.json").read_text())
        del submission["node_sets"][0]["random"], submission["meters"][1]["averaged"]
        lines = self.rackdyno("green500", self.write("bare.json", submission), "--output",
                              "out").stdout.splitlines()
        self.assertRegex("|".join(lines[:3]),
                         r"Level 2 .*\|  provided that .*averaged.*\|  and that .*random")
        saved = json.loads((self.folder / "out" / "figures.json").read_text())
        self.assertEqual((saved["level"], len(saved["level_conditions"])), (2, 2))

    def test_a_devices_own_sensor_reaches_no_level(self):
        self.write("smi.csv", "timestamp, index, power.draw [W]\n" + "".join(
            f"2024/09/27 11:{s // 60}:{s % 60:02}.000, 0, {300 + s % 7}.00 W\n"
            for s in range(1080, 1321)))
        whole = {**TIMES, "node_sets": [{"name": "gpu", "total": 1, "measured": 1}],
                 "subsystems": [{"name": "interconnect", "method": "unused"}]}
        answer = self.judge({**whole, "meters": [{"file": "smi.csv", **GOOD}]})
        self.assertEqual((answer["level"], answer["boundary"]), (0, "device"))
        self.assertIn("RAPL and NVML", answer["warnings"][0])

    def test_a_trace_of_measure_counts_each_watt_once(self):
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="2", FAKE_NVML_WATTS="100,200")
        (self.sysroot / "proc").mkdir(exist_ok=True)
        (self.sysroot / "proc" / "stat").symlink_to("/proc/stat")

        def traced(*args):
            self.rackdyno("measure", "--trace", "trace.csv", *args, "sleep", "1.5")
            with open(self.folder / "trace.csv") as file:
                times = sorted(row["time_utc"] for row in csv.DictReader(file))
            return {"core": {"from": times[0], "to": times[-1]}, "rmax_gflops": 1000,
                    "meters": [{"file": "trace.csv", **GOOD}]}

        submission = traced()
        self.assertIn("cpu-util/", (self.folder / "trace.csv").read_text())
        for unit in (None, "W"):
            submission["meters"][0]["unit"] = unit
            answer = self.judge(submission)
            self.assertAlmostEqual(answer["core"]["mean_power_w"], 300, delta=60)
            self.assertEqual((levels(answer)["position"], answer["boundary"]), (0, "device"))
        answer = self.answer("energy", "trace.csv")
        self.assertAlmostEqual(answer["mean_power_w"], 300, delta=60)
        self.assertEqual(answer["boundary"], "device")
        submission = traced("--meter", "command:echo 900")
        self.assertIn("--where meter=command/1",
                      self.rackdyno("energy", "trace.csv", status=2).stderr)
        done = self.rackdyno("green500", self.write("both.json", submission), status=2)
        self.assertIn('"where" meter=command/1', done.stderr)
        submission["meters"][0]["where"] = "meter=command/1"
        answer = self.judge(submission)
        self.assertAlmostEqual(answer["core"]["mean_power_w"], 900, delta=90)
        self.assertEqual(answer["boundary"], "node")

    def test_a_filled_in_plan_reaches_its_level(self):
        args = ("plan", "--level", 2, "--nodes", "cpu=n[001-160]", "--nodes", "gpu=16", "--seed", 7)
        text = self.rackdyno("green500", *args, "--output", "plan.json").stdout
        self.assertIn("meter 20 of 160", text)
        submission = json.loads((self.folder / "plan.json").read_text())
        self.assertEqual(self.answer("green500", *args)["template"], submission)
        self.assertIn("exists", self.rackdyno("green500", *args, "--output", "plan.json",
                                              status=2).stderr)
        self.table("cpu.csv", 20, lambda k, second: counter_j(700, second))
        self.table("gpu.csv", 2, lambda k, second: counter_j(3000, second))
        submission.update(TIMES)
        for meter in submission["meters"]:
            meter["unit"] = "J"
        self.assertEqual(self.judge(submission, status=1)["level"], 0)
        for meter in submission["meters"]:
            meter.update(GOOD)
        for subsystem in submission["subsystems"]:
            subsystem.update(method="estimated", power_w=1000, basis="rated power")
        answer = self.judge(submission)
        self.assertEqual(answer["level"], 2)
        self.assertAlmostEqual(answer["core"]["mean_power_w"], 160 * 700 + 16 * 3000 + 4000)

    def test_a_site_is_planned_and_judged_from_its_recording(self):
        site = {"defaults": DEFAULTS, "racks": [
            {"name": "r1", "pdus": "a,b",
             "nodes": {"name": "n[01-40]", "cores": 64, "feeds": ["a/[1-40]", "b/[1-40]"],
                       "bmc": {"type": "snmp"}}},
            {"name": "r2", "pdus": "c", "subsystem": "interconnect"}],
            "meters": {"name": "d", "subsystem": "interconnect"}}

        def series(channel, busy_w):
            return Series(channel, "J", [(second, counter_j(busy_w, second)) for second in SECONDS])

        workspace = self.folder / "rackdyno-data"
        write_recording(workspace, site, [
            series("a", 16000), series("b", 16000), series("d", 200),
            *(series(f"n{k:02}-bmc", 780) for k in range(1, 41)),
            *(series(f"{pdu}/{k}", 400 + sign * k) for k in range(1, 41)
              for pdu, sign in (("a", 1), ("b", -1)))])
        whole = {**TIMES, "node_sets": [{"name": "cpu", "total": 40, "measured": 40}],
                 "subsystems": [{"name": "interconnect", "method": "measured"}],
                 "meters": [{"recorded": True, **GOOD}]}
        dead = self.rackdyno("green500", self.write("whole.json", whole), status=2)
        self.assertRegex(dead.stderr, r"\bc\b.* no .*reading|no .*reading.*\bc\b")
        write_recording(workspace, None, [series("c", 300)])
        answer = self.judge(whole)
        self.assertEqual((answer["level"], answer["partial"]), (3, False))
        self.assertAlmostEqual(answer["core"]["mean_power_w"], 32500)
        whole["meters"][0]["recorded"] = ["a", "a/7"]
        self.assertIn("counted twice", self.rackdyno("green500", self.write("twice.json", whole),
                                                     status=2).stderr)

        submission = self.answer("green500", "plan", "--level", 1, "--site",
                                 self.write("site.json", site))["template"]
        submission.update(TIMES)
        for meter in submission["meters"]:
            meter.update(GOOD)
        answer = self.judge(submission)
        self.assertEqual((answer["level"], answer["node_sets"][0]["measured"]), (2, 15))
        self.assertAlmostEqual(answer["core"]["mean_power_w"], 32500)
        self.assertAlmostEqual(answer["core"]["ci95_w"], 0)

    def test_counters_of_outlets_are_judged_as_their_sum(self):
        """Each counts 35 steps in the core phase, and 16 of them are good to 0.7 %."""
        def outlet(k, stuck=False):
            counts = [(s, 0 if stuck else (counter_j(525, s) + 200 * k) // 3600 * 3600)
                      for s in SECONDS]
            powers = [(s, 525 if CORE_S[0] < s <= CORE_S[1] else 100) for s in SECONDS]
            return Series(f"a/{k}", "J", counts, 3600), Series(f"a/{k}", "W", powers)

        site = {"defaults": DEFAULTS, "meters": "a,mains",
                "nodes": [{"name": "n[1-17]", "feeds": "a/[1-17]"}, "bare"]}
        write_recording(self.folder / "rackdyno-data", site, [
            *(series for k in range(1, 18) for series in outlet(k, stuck=k == 17)),
            Series("mains", "W", [(s, 50) for s in SECONDS])])

        def judge(count, level=None, status=0, **source):
            return self.judge({**TIMES, "meters": [{"recorded": True, **GOOD, **source}],
                               "node_sets": [{"name": "cpu", "total": count, "measured": count}],
                               "subsystems": [{"name": "interconnect", "method": "unused"}],
                               "level": level}, status=status)

        for count, claimed, level in (16, 3, 3), (16, 2, 2), (4, 3, 2), (17, 3, 2):
            answer = judge(count, claimed, int(level < claimed), nodes=f"n[1-{count}]")
            self.assertEqual((answer["level"], answer["warnings"]), (level, []))
            self.assertAlmostEqual(answer["core"]["mean_power_w"], 525 * count)
        self.assertIn("too coarse or broken", answer["aspects"][0]["reason"])
        self.assertRegex(" ".join(judge(17)["warnings"]), "added mains.*lacks node bare")

    def test_racks_are_drawn_whole(self):
        site = {"defaults": DEFAULTS, "racks": [
            {"name": "r[01-20]", "pdus": "{rack}-a,{rack}-b", "servers": 24}]}
        answer = self.answer("green500", "plan", "--level", 2, "--site", self.write("s.json", site))
        drawn = answer["node_sets"][0]
        self.assertEqual((drawn["unit"], drawn["measured"], len(drawn["racks"])), ("rack", 72, 3))
        self.assertEqual(answer["template"]["meters"][0]["recorded"],
                         [f"{rack}-{side}" for rack in drawn["racks"] for side in "ab"])

    def test_a_plan_declares_its_chassis(self):
        answer = self.answer("green500", "plan", "--level", 1, "--nodes", 100, "--chassis", 4)
        drawn = answer["template"]["node_sets"][0]
        self.assertEqual((drawn["measured"], drawn["nodes_per_chassis"]), (16, 4))

    def test_misuse(self):
        self.table("series.csv", 1, lambda k, second: 500)
        path = self.write("s.json", {**TIMES, "meters": [{"file": "series.csv", "unit": "W"}]})
        for args, words in [(("plan", "--nodes", 10), "needs --level"),
                            (("plan", "--level", 1, "--nodes", 10, "--chassis", 4), "do not fill"),
                            ((path, "--rules", "2014"), "for green500 plan"),
                            ((path, "--output", "."), "would be replaced"),
                            (("absent.json",), "absent.json")]:
            self.assertIn(words, self.rackdyno("green500", *args, status=2).stderr)
