"""Recorded readings, joined to the runs of check and sweep."""
import json
import os
import socket
import unittest
from datetime import datetime

import knobs
import redfish_mock
from recorded import DEFAULTS, Series, read_recording, write_recording
from rig import wait_until
from support import Case, scored

QUICK = ("--settle", "0s", "--warm-up", "0", "--repeat", "1")
SCORE = ("--perf-regex", r"score: (\S+)")
METER = ("--meter", "command:echo 50")
STEP_S = 0.005
NODE = socket.gethostname().split(".")[0]


def start_s(result):
    return datetime.strptime(result["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


class WallPower(Case):
    def results(self):
        found = [json.loads(path.read_text())
                 for path in self.folder.glob("rackdyno-data/runs/*/*/*/*/result.json")]
        return sorted(found, key=lambda result: result["time"])

    def record(self, spans):
        """`spans` are (start, seconds, watts). The node's two outlets carry half each."""
        readings = [(from_s + STEP_S * i, watts / 2) for from_s, length_s, watts in spans
                    for i in range(int(length_s / STEP_S) + 1)]
        site = {"defaults": DEFAULTS, "meters": [{"name": "a"}, {"name": "b"}],
                "nodes": [{"name": NODE, "feeds": ["a/1", "b/1"]}]}
        write_recording(self.folder / "rackdyno-data", site,
                        [Series(feed, "W", readings) for feed in ("a/1", "b/1")])
        for path in self.folder.glob("rackdyno-data/readings/*/*.txt"):
            os.utime(path, (0, 0))  # no recorder is at work, so none is waited for

    def record_runs(self, watts_of):
        self.record([(start_s(result), result["elapsed_s"], watts_of(result))
                     for result in self.results()])

    def readings(self):
        return read_recording(self.folder / "rackdyno-data").get(("bmc", "W"), [])

    def test_a_check_beside_a_live_recorder(self):
        knobs.FakeGpus(self, count=2)
        bmc = redfish_mock.RedfishMock(redfish_mock.service(node=redfish_mock.drawing(2000)),
                                       redfish_mock.make_certificate(self.folder))
        self.addCleanup(bmc.stop)
        self.write("key.json", {"user": redfish_mock.USER,
                                "password": redfish_mock.PASSWORD}).chmod(0o600)
        self.start("record", self.write("site.json", {"nodes": {"name": NODE, "bmc": {
            "name": "bmc", "url": bmc.url, "ca_file": "certificate.pem", "interval": "100ms",
            "credentials": {"file": "key.json"}}}}))
        wait_until(self.readings, "the recorder writes")
        text = self.rackdyno("check", self.plan(
            scored("each", "sleep 1.5; echo score: 5", per="gpu"),
            scored("whole", "sleep 1.5; echo score: 5"))).stdout
        self.assertRegex(text, r"whole +1 of 1 +2000 .* the node\n")
        self.assertRegex(text, r"each +2 of 2 +2000 +- .* side by side\n")
        self.assertIn("the CPUs' power was not measured", text)

        sql = "SELECT mean_power_w::INT, node_power_w::INT, feeds FROM wall_power ORDER BY 1"
        self.assertEqual(self.rows(sql), [(2000, 2000, "bmc"), *[(None, 2000, "bmc")] * 2])

    def test_history_that_comes_later_reaches_the_store_and_no_run_folder(self):
        run, = self.answer("check", self.plan(scored("b", "sleep 0.1; echo score: 5")))["runs"]
        self.assertIn("nothing was recorded", run["wall"]["reason"])
        files = {path: path.read_bytes() for path in self.run_folder(run).glob("*.*")}
        self.record_runs(lambda _: 480)
        wall = self.answer("show", run["id"])["wall"]
        self.assertAlmostEqual(wall["energy_j"], 480 * run["elapsed_s"])
        self.assertRegex(self.rackdyno("show", run["target"]).stdout, r"wall power\n.*\n.* 480 ")
        self.assertEqual({path: path.read_bytes() for path in self.run_folder(run).glob("*.*")},
                         files)

    def test_the_wall_moves_a_sweeps_optimum(self):
        table = self.write("gpu.csv", "clock_mhz,power_w,perf\n600,100,60\n900,200,90\n")
        knobs.FakeGpus(self, replay=table)
        done = self.rackdyno("sweep", "--format=json", "--knob", "gpu-clock=600", "--wall-power",
                             *QUICK, *SCORE, "--", "sh", "-c", f"sleep 0.5; {knobs.GPU_WORKLOAD}",
                             status=3)
        self.assertIn("nothing was recorded", done.stderr)
        before = json.loads(done.stdout)
        self.assertEqual((before["boundary"], before["best_efficiency"]["setting"]),
                         ("device", {"gpu-clock": 600}))
        self.record_runs(lambda result: result["telemetry"]["mean_power_w"] + 300)
        device = self.answer("fit", "last")
        self.assertEqual(device["points"], before["points"])
        self.assertAlmostEqual(device["wall"]["overhead_w"], 300)
        self.assertIn("--overhead-w 300", self.rackdyno("fit", "last").stdout)
        wall = self.answer("fit", "last", "--wall-power")
        self.assertEqual((wall["boundary"], wall["best_efficiency"]["setting"]), ("node", {}))
        self.assertAlmostEqual(wall["best_efficiency"]["power_w"], 500, delta=30)
        self.assertIn("stored sweep", self.rackdyno("fit", table, "--wall-power", status=2).stderr)

    def test_a_setting_without_readings_leaves_no_answer_at_the_wall(self):
        self.answer("sweep", "--param", "size=1,2", *METER, *QUICK, "--", "sleep", "0.1")
        first, second = self.results()
        self.record([(start_s(first), first["elapsed_s"], 300)])
        done = self.rackdyno("fit", "last", "--wall-power", status=3)
        self.assertIn("lacks wall power for a setting", done.stderr)
        self.record([(start_s(second), second["elapsed_s"], 400)])
        answer = self.answer("fit", "last", "--wall-power")
        self.assertEqual([round(point["power_w"]) for point in answer["points"]], [300, 400])

    def test_a_packing_is_priced_at_the_wall(self):
        self.answer("sweep", "--jobs", "1,2", "--pinning", "none", "--idle", "200ms", *METER,
                    *QUICK, "--", "sleep", "0.1")
        self.record_runs(lambda result: 500 if "packing" in result else 200)
        answer = self.answer("fit", "last", "--wall-power")
        self.assertEqual(answer["boundary"], "node")
        self.assertAlmostEqual(answer["idle_power_w"], 200)


if __name__ == "__main__":
    unittest.main()
