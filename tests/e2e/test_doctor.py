"""`doctor`, here and inside jobs, and the built-in suite as a whole."""
import unittest

from rig import RigCase
from support import BUILD, FAKE_NVML, RACKDYNO_NODE, Case, scored

ZONE = "sysroot/sys/class/powercap/intel-rapl:0"
FAKE_CUDA = {
    "RACKDYNO_CUDA": str(BUILD / "fakes" / "libfake_cuda.so"),
    "RACKDYNO_CUBLAS": str(BUILD / "fakes" / "libfake_cublas.so"),
}


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}


class Here(Case):
    def test_all_that_is_absent_comes_with_a_remedy(self):
        for report in (self.answer("doctor"), self.answer("doctor", program=RACKDYNO_NODE)):
            self.assertLessEqual({"rapl", "nvml", "gpu-gemm", "cpu-clock"}, set(statuses(report)))
            self.assertEqual(
                [
                    check
                    for check in report["checks"]
                    if check["status"] != "ok" and not check["remedy"]
                ],
                [],
            )
        self.assertIn("modprobe intel_rapl_msr", self.rackdyno("doctor").stdout)

    def test_what_works_and_what_is_broken(self):
        self.write(f"{ZONE}/name", "package-0\n")
        self.write(f"{ZONE}/max_energy_range_uj", "262143328850\n")
        self.write(f"{ZONE}/energy_uj", "1000\n")
        limit = self.write(f"{ZONE}/constraint_0_power_limit_uw", "200000000\n")
        self.env.update(FAKE_CUDA, RACKDYNO_NVML=str(FAKE_NVML))
        found = statuses(self.answer("doctor"))
        for name in ("rapl", "nvml", "gpus", "gpu-gemm", "cpu-power-cap"):
            self.assertEqual(found[name], "ok", name)
        self.assertEqual((found["cpu-boost"], limit.read_text()), ("absent", "200000000\n"))
        self.write(f"{ZONE}/energy_uj", "n/a\n")
        found = statuses(self.answer("doctor", status=1, env={"FAKE_NVML_LOST": "2"}))
        self.assertEqual((found["rapl"], found["gpus"]), ("blocked", "blocked"))


class UnderAPlan(Case):
    def checks(self, *benchmarks, status=0):
        self.plan(*benchmarks)
        (report,) = self.answer("doctor", "--plan", "plan.json", status=status)["partitions"]
        return {(check["benchmark"], check["name"]): check["status"] for check in report["checks"]}

    def test_what_the_set_up_and_the_env_supply_is_there(self):
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML))
        found = self.checks(
            {
                "probe": "gpu-gemm",
                "setup": f"export RACKDYNO_CUBLAS={FAKE_CUDA['RACKDYNO_CUBLAS']}",
                "env": {"RACKDYNO_CUDA": FAKE_CUDA["RACKDYNO_CUDA"]},
            }
        )
        self.assertEqual(found["gpu-gemm", "gpu-gemm"], "ok")
        self.assertNotIn((None, "gpu-gemm"), found)

    def test_what_the_plan_names_is_tried(self):
        found = self.checks(
            {"probe": "disk", "options": {"folder": "/nope"}, "meters": ["file:/nope"]},
            {"probe": "network", "options": {"interface": "nope0"}},
            scored("x", "true", setup="false"),
            status=1,
        )
        for key in (("disk", "disk"), ("disk", "meters"), ("network", "network"), ("x", "setup")):
            self.assertEqual(found[key], "blocked", key)
        self.assertNotIn((None, "disk"), found)


class Suite(Case):
    def test_what_a_machine_lacks_is_untested_but_no_alarm(self):
        answer = self.answer("check", "--benchmark", "idle,gpu,network")
        self.assertEqual(
            [(run["benchmark"], run["status"]) for run in answer["runs"]], [("idle", "untested")]
        )
        self.plan({"probe": "idle", "duration": "100ms"})
        self.assertIn("rapl", self.answer("check", "plan.json", status=1)["runs"][0]["reason"])

    def test_idle_is_set_against_the_heaviest_load(self):
        watts = self.write("watts", "100\n")

        def load(name, power_w):
            return scored(name, "sleep 0.6; echo score: 1", setup=f"echo {power_w} >{watts}")

        self.plan(
            {"probe": "idle", "duration": "600ms", "options": {"settle": "1ms"}},
            load("light", 200),
            load("heavy", 400),
            meters=f"file:{watts}",
        )
        (found,) = self.answer("check", "plan.json")["idle_to_peak"]
        self.assertEqual(found["loaded_by"], "heavy")
        self.assertAlmostEqual(found["ratio"], 0.25, delta=0.01)

    def test_a_gpu_benchmark_loads_the_whole_node(self):
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="2", FAKE_NVML_UTIL="0")
        idle = {"probe": "idle", "duration": "1s", "options": {"settle": "1ms"}}
        cpu = scored("cpu", "sleep 0.3; echo score: 1")
        self.plan(idle, scored("gemm", "sleep 1; echo score: 1", per="gpu"))
        (found,) = self.answer("check", "plan.json")["idle_to_peak"]
        self.assertAlmostEqual(found["loaded_power_w"], 500, delta=50)

        self.write("sysroot/sys/class/hwmon/hwmon0/name", "power_meter\n")
        self.write("sysroot/sys/class/hwmon/hwmon0/power1_average", "700000000\n")
        self.plan(idle, scored("gemm", "sleep 1; echo score: 1", per="gpu"))
        (found,) = self.answer("check", "plan.json")["idle_to_peak"]
        self.assertAlmostEqual(found["loaded_power_w"], 700, delta=50)

        self.plan(idle, cpu, scored("gemm", "false", per="gpu"))
        self.assertEqual(self.answer("check", "plan.json", status=1)["idle_to_peak"], [])

    def test_a_meter_that_the_plan_names_has_no_stand_in(self):
        self.plan(scored("x", "echo score: 1", meters="rapl"), scored("y", "true", meters="rapel"))
        answer = self.answer("check", "plan.json", status=2)
        self.assertEqual([run["status"] for run in answer["runs"]], ["untested"])
        self.assertIn("benchmarks[1].meters", answer["skipped"][0]["reason"])


class InJobs(RigCase):
    def test_each_partition_answers_from_an_idle_node(self):
        self.occupy("n1")
        self.plan(scored("x", "true"))
        reports = self.answer("doctor", "--plan", "plan.json")["partitions"]
        self.assertEqual(
            [(report["partition"], report["node"], statuses(report)["gpus"]) for report in reports],
            [("cpu", "n2", "absent"), ("gpu", "n7", "ok")],
        )
        self.assertFalse((self.folder / "rackdyno-data").exists())

    def test_a_job_that_is_refused_gives_the_reason(self):
        self.plan(scored("x", "true"), partitions="gpu", sbatch_args="--constraint=nosuch")
        self.assertIn(
            "Invalid feature", self.rackdyno("doctor", "--plan", "plan.json", status=3).stdout
        )


if __name__ == "__main__":
    unittest.main()
