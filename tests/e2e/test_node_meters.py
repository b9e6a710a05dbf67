"""Meters of the whole node, the figures that measure derives, and the idle probe."""
import os
import subprocess
import time
from pathlib import Path

import test_measure
from support import FAKE_NVML, RACKDYNO


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class NodeCase(test_measure.MeasureCase):
    def gpus(self, **settings):
        self.env["RACKDYNO_NVML"] = str(FAKE_NVML)
        self.env.update({f"FAKE_NVML_{name}": str(value) for name, value in settings.items()})

    def busy(self, pct):
        self.write("sysroot/proc/stat", f"cpu  {pct} 0 0 {100 - pct} 0 0 0 0\n")

    def rail(self, number, label, watts):
        for name, text in (("name", "power_meter"), ("device/power1_oem_info", label),
                           ("device/power1_average", watts * 10**6),
                           ("device/power1_average_interval", 50)):
            self.write(f"sysroot/sys/class/hwmon/hwmon{number}/{name}", f"{text}\n")

    def counted(self):
        return [name for name, meter in self.meters.items() if meter["in_total"]]


class Meters(NodeCase):
    def test_a_named_source_is_the_whole_node_and_telemetry_stays(self):
        self.gpus(GPUS=2, MEMORY_WATTS="30,40", THROTTLE="0x5,0x44", NO_EVENT_REASONS=1)
        self.write("sysroot/sys/class/hwmon/hwmon0/name", "k10temp\n")
        self.write("sysroot/sys/class/hwmon/hwmon0/temp1_input", "61000\n")
        self.write("watts", "900\n")
        result = self.measure("--meter", "command:echo 800 W", "--meter", "command:echo 700",
                              "--meter", "file:watts", "--trace", "trace.csv", "sleep", "0.3")
        for key, value in (("mean_power_w", 800), ("peak_power_w", 800), ("temp_c", 61),
                           ("memory_power_w", 70)):
            self.assertAlmostEqual(result[key], value, places=3, msg=key)
        self.assertEqual((result["boundary"], result["estimated"]), ("node", False))
        self.assertEqual(result["throttle_reasons"], ["sw_power_cap", "hw_thermal"])
        row = self.trace("nvml/GPU-local-1")[-1]
        self.assertEqual((row["memory_power_w"], row["throttle_reasons"]),
                         ("40.0", "sw_power_cap hw_thermal"))

    def test_a_bad_source_is_caught_before_the_command_runs(self):
        os.utime(self.write("stale", "300\n"), (1, 1))
        for meter, words in (("file:stale", "stale, last written"), ("file:absent", "absent"),
                             ("command:echo 0", "not a node's power"),
                             ("command:echo oh >&2; exit 4", "status 4: oh")):
            self.assertIn(words, self.rackdyno("measure", "--meter", meter, "touch", "ran",
                                               status=3).stderr)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_file_that_goes_stale_is_a_gap(self):
        self.write("watts", "300\n")
        result = self.measure("--meter", "file:watts", "sh", "-c",
                              "touch -d 2001-01-01 watts; sleep 0.5")
        self.assertIsNone(result["energy_j"])
        self.assertIsNone(result["peak_power_w"])
        self.assertIn("stale", result["reason"])

    HANGS = "command:[ -e hang ] || exec echo 300; trap '' TERM; sleep 60 & echo $! >>pids; wait"

    def assert_none_survives(self):
        pids = (self.folder / "pids").read_text().split()
        deadline = time.monotonic() + 10
        while any(map(alive, pids)) and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertEqual(list(filter(alive, pids)), [])

    def test_a_command_that_hangs_is_a_gap_and_does_not_survive(self):
        result = self.measure("--meter", self.HANGS, "sh", "-c", "touch hang; sleep 0.7; exit 5",
                              status=5, timeout=30)
        self.assertIsNone(result["energy_j"])
        self.assertIn("did not answer", self.warnings)
        self.assert_none_survives()

    def test_nor_does_it_survive_our_death(self):
        self.write("hang", "")
        pids = self.write("pids", "")
        with subprocess.Popen([RACKDYNO, "measure", "--meter", self.HANGS, "true"],
                              cwd=self.folder, env=self.env) as process:
            while not pids.read_text() and process.poll() is None:
                time.sleep(0.01)
            process.kill()
        self.assert_none_survives()

    def test_an_estimate_is_used_only_when_asked_for_and_says_so(self):
        self.busy(90)
        self.assertIsNone(self.measure("true")["energy_j"])
        self.gpus(GPUS=1)
        result = self.measure("--meter", "estimate:100,300", "sleep", "0.2")
        self.assertAlmostEqual(result["mean_power_w"], 280)
        self.assertTrue(result["estimated"])
        self.assertNotIn("too low", self.warnings)
        self.gpus(GPUS=4)
        text = self.rackdyno("measure", "--meter", "estimate:100,300", "sleep", "0.1").stderr
        self.assertRegex(text, "estimate/1 is too low.* 1000 W")
        self.assertRegex(text, r"peak power +280\S* W \(estimated\)")

    def test_a_node_meter_below_its_parts_gives_way_to_them(self):
        self.gpus(GPUS=4, NO_COUNTER="0,1,2,3")
        self.rail(0, "", 150)
        result = self.measure("sleep", "0.2")
        self.assertAlmostEqual(result["mean_power_w"], 1000, delta=1)
        self.assertEqual((result["scopes"], result["peak_power_w"]), (["gpu"], None))
        self.assertIn("reads 150", self.warnings)
        result = self.measure("--meter", "hwmon", "sleep", "0.2")
        self.assertIsNone(result["energy_j"])
        self.assertIn("reads 150", result["reason"])
        self.rail(0, "", 1200)
        self.assertAlmostEqual(self.measure("sleep", "0.2")["mean_power_w"], 1200, delta=1)

    def test_a_mean_of_five_minutes_is_not_that_of_a_short_run(self):
        self.rail(0, "", 1500)
        self.write("sysroot/sys/class/hwmon/hwmon0/device/power1_average_interval", "300000\n")
        result = self.measure("sleep", "0.2")
        self.assertIsNone(result["energy_j"])
        self.assertIn("averages over 5m", result["reason"])
        self.gpus(GPUS=1, NO_COUNTER=0)
        self.assertAlmostEqual(self.measure("sleep", "0.2")["mean_power_w"], 250, delta=1)

    def test_grace_rails_are_nested_and_other_jobs_gpus_do_not_count(self):
        self.gpus(GPUS=2, WATTS=400, NO_COUNTER="0,1")
        for k, (label, watts) in enumerate((("Module", 1000), ("Grace", 150), ("CPU", 100))):
            self.rail(k, f"{label} Power Socket 0", watts)
        for address in ("1a", "2a"):
            self.write(f"sysroot/sys/bus/pci/devices/0000:{address}:00.0/vendor", "0x10de\n")
            self.write(f"sysroot/sys/bus/pci/devices/0000:{address}:00.0/class", "0x030200\n")
        self.assertAlmostEqual(self.measure("sleep", "0.2")["mean_power_w"], 1000)
        self.measure("sleep", "0.2", env={"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": "1"})
        self.assertEqual(self.counted(), ["GPU-local-1", "grace-0"])


class Figures(NodeCase):
    def setUp(self):
        super().setUp()
        self.write("watts", "300\n")

    def test_steady_state_and_energy_above_idle(self):
        self.busy(80)
        args = ("--meter", "file:watts", "--idle-power", "100W", "sleep", "0.2")
        self.rackdyno("measure", "--idle-power", "0", "true", status=2)
        result = self.measure(*args)
        self.assertIsNone(result["steady_power_w"])
        self.assertAlmostEqual(result["energy_above_idle_j"], 200 * result["elapsed_s"])
        self.assertAlmostEqual(result["ed2p_js2"], 300 * result["elapsed_s"] ** 3)
        result = self.measure("--steady-util", "75", *args)
        self.assertAlmostEqual(result["steady_power_w"], 300)
        self.assertEqual(result["steady_basis"], "cpu")

    def test_repeats_give_means_and_spread_and_end_at_a_failure(self):
        self.zone(":0", "package-0")
        counter = f"{test_measure.POWERCAP}/intel-rapl:0/energy_uj"
        script = (f"echo >>runs; n=$(wc -l <runs); echo $((n * n))000000 1<>{counter}; "
                  "sleep 0.1; [ $n -lt 4 ]")
        result = self.measure("--repeat", "9", "--trace", "trace.csv", "sh", "-c", script, status=1)
        self.assertEqual((result["repeats"], result["energy_j"]), (3, 3))
        spread = result["spread"]["energy_j"]
        self.assertEqual((spread["min"], spread["max"], spread["stdev"]), (1, 5, 2))
        self.assertEqual(self.meters["package-0"]["energy_j"], 3)
        self.assertIn("3 of 9 runs", self.warnings)
        self.assertTrue((self.folder / "trace.4.csv").exists())

    def test_a_rapl_counter_that_freezes_gives_no_total(self):
        self.zone(":0", "package-0")
        result = self.measure(*self.burn(1, 2.6, test_measure.RANGE_UJ, ":0=50"))
        self.assertIsNone(result["energy_j"])
        self.assertIn("froze", result["reason"])


class Idle(NodeCase):
    def idle(self, *args, **more):
        return self.answer("probe", "idle", "--settle", "10ms", "--duration", "200ms", *args,
                           **more)

    def test_the_baseline_counts_only_on_an_idle_node(self):
        self.busy(1)
        answer = self.idle("--meter", "command:echo 123")
        metric, = answer["metrics"]
        self.assertEqual((metric["name"], metric["unit"], metric["better"]),
                         ("idle_power", "W", "lower"))
        self.assertAlmostEqual(metric["value"], 123)
        self.assertEqual([answer["details"][key] for key in ("scopes", "boundary", "estimated")],
                         [["node"], "node", False])
        self.assertEqual(answer["warnings"], [])
        self.busy(40)
        answer = self.idle("--meter", "command:echo 123", status=3)
        self.assertEqual((answer["metrics"], answer["excusable"]), ([], True))
        self.assertIn("40 % busy", answer["reason"])

    def test_a_busy_gpu_is_not_idle(self):
        self.gpus(GPUS=2, UTIL="0,97")
        self.assertIn("GPU-local-1 was 97 % busy", self.idle(status=3)["reason"])
        self.assertEqual(self.idle(env={"FAKE_NVML_UTIL": "0"})["details"]["basis"], "gpu")

    def test_no_meter_gives_the_reason_at_once(self):
        done = self.rackdyno("probe", "idle", "--duration", "1h", status=3, timeout=30)
        self.assertIn("no RAPL zone", done.stderr)
