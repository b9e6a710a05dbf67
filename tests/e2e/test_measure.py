"""The measure command, on a fake powercap tree and the fake NVML."""
import csv
import json
import signal
import subprocess
import sys
from datetime import datetime

from support import FAKE_NVML, RACKDYNO, RACKDYNO_NODE, Case

POWERCAP = "sysroot/sys/class/powercap"
RANGE_UJ = 262143328850

# Steps counters in place, as the kernel does. Arguments: steps, pause, range, then ZONE=JOULES.
BURN = f"""
import os, sys, time
steps, pause_s, range_uj = int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
for step in range(1, steps + 1):
    for zone, joules in (word.split("=") for word in sys.argv[4:]):
        fd = os.open("{POWERCAP}/intel-rapl" + zone + "/energy_uj", os.O_WRONLY)
        os.write(fd, b"%015d\\n" % (step * int(joules) * 10**6 % range_uj))
        os.close(fd)
    time.sleep(pause_s)
"""


class MeasureCase(Case):
    def measure(self, *args, **more):
        self.rackdyno("measure", "--format", "json", "--output", "result.json", *args, **more)
        result = json.loads((self.folder / "result.json").read_text())
        self.meters = {meter["id"].split("/")[1]: meter for meter in result["meters"]}
        self.warnings = "\n".join(result["warnings"])
        return result

    def trace(self, meter):
        with open(self.folder / "trace.csv", newline="") as file:
            return [row for row in csv.DictReader(file) if row["meter"] == meter]

    def zone(self, zone, name, range_uj=RANGE_UJ):
        self.write(f"{POWERCAP}/intel-rapl{zone}/name", name + "\n")
        self.write(f"{POWERCAP}/intel-rapl{zone}/energy_uj", "0\n")
        if range_uj:
            self.write(f"{POWERCAP}/intel-rapl{zone}/max_energy_range_uj", f"{range_uj}\n")

    @staticmethod
    def burn(steps, pause_s, range_uj, *zones):
        return ["--", sys.executable, "-c", BURN, steps, pause_s, range_uj, *zones]


class Command(MeasureCase):
    def test_no_meter_gives_the_time_and_the_reason(self):
        result = self.measure("sleep", "0.1", program=RACKDYNO_NODE)
        self.assertGreaterEqual(result["elapsed_s"], 0.1)
        self.assertEqual((result["format_version"], result["exit_status"]), (1, 0))
        for key in ("energy_j", "mean_power_w", "edp_js", "coverage", "boundary", "clock_mhz"):
            self.assertIsNone(result[key], key)
        self.assertIn("modprobe intel_rapl_msr", result["reason"])

    def test_streams_and_status_are_the_commands(self):
        done = self.rackdyno("measure", "--", "sh", "-c", "cat; echo oops >&2; exit 7",
                             input="in\n", status=7)
        self.assertEqual(done.stdout, "in\n")
        self.assertRegex(done.stderr, r"^oops\nelapsed .*\nenergy +unknown: ")

    def test_a_command_that_cannot_start(self):
        self.assertIn("absent", self.rackdyno("measure", "./absent", status=127).stderr)
        self.assertIn("sh -c", self.rackdyno("measure", "sleep 1", status=127).stderr)
        self.rackdyno("measure", self.write("data", "text"), status=126)

    def test_mistakes_are_caught_before_the_command_runs(self):
        for option, value, status, words in (("--meter", "rapel", 2, "rapl"),
                                             ("--meter", "rapl", 3, "no RAPL zone"),
                                             ("--interval", "0ms", 2, "--interval"),
                                             ("--output", "no/file", 2, "no/file"),
                                             ("--trace", "no/file", 2, "no/file"),
                                             ("--trace", "/dev/full", 3, "No space")):
            done = self.rackdyno("measure", option, value, "touch", "ran", status=status)
            self.assertIn(words, done.stderr)
            self.assertFalse((self.folder / "ran").exists())

    def test_a_lost_result_is_not_a_success(self):
        self.rackdyno("measure", "--output", "/dev/full", "true", status=3)

    def test_signals_reach_the_command_and_the_result_survives(self):
        for number in (signal.SIGTERM, signal.SIGUSR1):
            with subprocess.Popen([RACKDYNO, "measure", "--format", "json", "sh", "-c",
                                   "echo up; exec sleep 60"], env=self.env, text=True,
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
                process.stdout.readline()
                process.send_signal(number)
                _, errors = process.communicate(timeout=30)
            self.assertEqual(process.returncode, 128 + number)
            self.assertEqual(json.loads(errors)["exit_status"], 128 + number)


class Rapl(MeasureCase):
    def test_only_disjoint_domains_are_added(self):
        zones = {":0": ("package-0", 100), ":0:0": ("core", 70), ":0:1": ("dram", 10),
                 ":1": ("psys", 500), ":a": ("package-1", 200), "-mmio:0": ("package-0", 100)}
        for zone, (name, _) in zones.items():
            self.zone(zone, name)
        steps = [f"{zone}={joules}" for zone, (_, joules) in zones.items()]
        result = self.measure(*self.burn(1, 0.3, RANGE_UJ, *steps))
        self.assertAlmostEqual(result["energy_j"], 310)
        self.assertAlmostEqual(result["mean_power_w"], 310 / result["elapsed_s"])
        self.assertAlmostEqual(result["edp_js"], 310 * result["elapsed_s"])
        self.assertEqual([result[key] for key in ("coverage", "boundary", "estimated", "reason")],
                         [1, "device", False, None])
        self.assertEqual({name: (m["energy_j"], m["in_total"]) for name, m in self.meters.items()},
                         {"package-0": (100, True), "dram-0": (10, True),
                          "package-1": (200, True), "psys": (500, False)})

    def test_wraps_are_seen_whatever_the_interval(self):
        self.zone(":0", "package-0", 100 * 10**6)
        self.zone(":1", "psys", 100 * 10**6)
        result = self.measure("--interval", "1h", "--trace", "trace.csv",
                              *self.burn(35, 0.08, 100 * 10**6, ":0=10", ":1=11"))
        self.assertAlmostEqual(result["energy_j"], 350, delta=10)
        self.assertEqual(result["coverage"], 1)
        first, last = self.trace("rapl/package-0")
        self.assertEqual((first["time_utc"], first["power_w"]), (result["started"], ""))
        self.assertAlmostEqual(float(last["energy_j"]), result["energy_j"], places=5)
        self.assertAlmostEqual(float(last["elapsed_s"]), result["elapsed_s"], places=5)
        self.assertAlmostEqual(float(last["power_w"]) / result["mean_power_w"], 1, delta=0.1)

    def test_a_wrap_of_unknown_range_is_a_gap(self):
        self.zone(":0", "package-0", None)
        result = self.measure(*self.burn(4, 0.3, 100 * 10**6, ":0=30"))
        self.assertIsNone(result["energy_j"])
        self.assertLess(result["coverage"], 0.99)
        self.assertIn("stepped back", result["reason"])
        self.assertTrue(0 < self.meters["package-0"]["energy_j"] <= 90)

    def test_a_mirrored_die_is_counted_once(self):
        self.zone(":0", "package-0-die-0")
        self.zone(":1", "package-0-die-1")
        mirror = self.folder / POWERCAP / "intel-rapl:1/energy_uj"
        mirror.unlink()
        mirror.symlink_to("../intel-rapl:0/energy_uj")
        self.assertAlmostEqual(self.measure(*self.burn(2, 0.3, RANGE_UJ, ":0=50"))["energy_j"], 100)


class Nvml(MeasureCase):
    def fake(self, **settings):
        self.env["RACKDYNO_NVML"] = str(FAKE_NVML)
        self.env.update({f"FAKE_NVML_{name}": str(value) for name, value in settings.items()})

    def assert_watts(self, measured, watts):
        self.assertAlmostEqual(measured["mean_power_w"] / watts, 1, delta=0.15)

    def test_each_method_gives_the_power(self):
        self.fake(GPUS=5, WATTS="100,200,300,400,500", REVERSED=1, NO_COUNTER="1,2", NO_INSTANT=2,
                  NO_POWER=3, RESET=4, AFTER_MS=300)
        result = self.measure("--trace", "trace.csv", "sleep", "1")
        self.assert_watts(result, 1500)
        for k, method in enumerate([("counter", "instant"), ("integrated", "instant"),
                                    ("integrated", "driver"), ("counter", None)]):
            meter = self.meters[f"GPU-local-{k}"]
            self.assertEqual((meter["method"], meter["power_source"]), method)
            self.assert_watts(meter, 100 * (k + 1))
        rows = self.trace("nvml/GPU-local-1")
        self.assertGreater(len(rows), 3)
        self.assertEqual({(r["power_w"], r["clock_mhz"], r["temp_c"]) for r in rows},
                         {("200.0", "1410.0", "60.0")})
        first, last = (datetime.strptime(rows[i]["time_utc"], "%Y-%m-%dT%H:%M:%S.%fZ")
                       for i in (0, -1))
        self.assertAlmostEqual((last - first).total_seconds(), result["elapsed_s"], delta=0.002)

    def test_a_chosen_gpu_leaves_the_rest_of_the_node_out(self):
        self.fake(WATTS="100,200,300", CLOCK_MHZ="900,1005,1110", REVERSED=1)
        self.zone(":0", "package-0")
        result = self.measure("--gpu", "1", *self.burn(1, 0.5, RANGE_UJ, ":0=9000"))
        self.assert_watts(result, 200)
        self.assertAlmostEqual(result["clock_mhz"], 1005)
        self.assertEqual({name: meter["in_total"] for name, meter in self.meters.items()},
                         {"package-0": False, "GPU-local-1": True})
        self.assertIn("no GPU '9'", self.rackdyno("measure", "--gpu", "9", "true", status=2).stderr)

    def test_a_counter_that_disagrees_is_reported(self):
        self.fake(GPUS=2, WATTS=327, COUNTER_WATTS="327,187")
        self.measure("sleep", "2")
        self.assertRegex(self.warnings, r"^nvml/GPU-local-1: .* disagree$")

    def test_a_run_shorter_than_the_counters_jumps_takes_the_power_readings(self):
        self.fake(GPUS=1, WATTS=250, COUNTER_WATTS=5000)
        for _ in range(20):  # a busy machine can make it long
            result = self.measure("true")
            if result["elapsed_s"] < 0.2 and result["energy_j"]:
                break
        self.assertEqual(self.meters["GPU-local-0"]["method"], "integrated")
        self.assert_watts(result, 250)

    def test_a_module_counter_is_not_taken_for_the_gpu(self):
        self.fake(GPUS=1, WATTS=400, MODULE_WATTS=700)
        self.assert_watts(self.measure("sleep", "0.3"), 400)

    def test_mig_power_is_shared_and_its_clock_absent(self):
        self.fake(MIG=2)
        self.measure("sleep", "0.2", env={"CUDA_VISIBLE_DEVICES": "MIG-local-2-1"})
        self.assertEqual([(name, m["shared"], m["clock_mhz"]) for name, m in self.meters.items()],
                         [("GPU-local-2", True, None)])

    def test_a_hung_or_lost_gpu_costs_only_its_own_data(self):
        self.fake(HANG=1, LOST=2, AFTER_MS=1000)
        result = self.measure("--trace", "trace.csv", "sleep", "2", timeout=30)
        self.assertIsNone(result["energy_j"])
        self.assertEqual([meter["coverage"] == 1 for meter in result["meters"]],
                         [True, False, False, True])
        self.assertIn("GPU-local-1: it stopped answering", self.warnings)
        self.assertRegex(self.warnings, "GPU-local-2: .* lost")
        for k in (1, 2):
            last = self.trace(f"nvml/GPU-local-{k}")[-1]
            self.assertEqual((last["energy_j"], last["power_w"]), ("", ""))

    def test_a_driver_that_hangs_at_the_start_is_given_up_on(self):
        self.env["RACKDYNO_GPU_TIMEOUT"] = "1s"
        self.fake(GPUS=2, HANG=1)
        result = self.measure("sleep", "0.1", timeout=30)
        self.assertEqual((list(self.meters), result["energy_j"]), (["GPU-local-0"], None))
        self.assertIn("a GPU is left out", result["reason"])
        self.fake(HANG_CALL=1)
        self.assertIn("no answer", self.measure("true", timeout=30)["reason"])

    def test_any_one_failed_call_gives_the_right_power_or_a_reason(self):
        for call in range(1, 30):
            with self.subTest(call=call):
                self.fake(GPUS=1, FAIL_CALL=call)
                result = self.measure("sleep", "0.05")
                if result["energy_j"] is None:
                    self.assertIn("NVML error 999", result["reason"])
                else:
                    # The counter may be read up to 50 ms outside the window.
                    self.assertAlmostEqual(result["energy_j"], 250 * result["elapsed_s"], delta=25)
