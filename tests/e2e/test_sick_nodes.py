"""What is broken must not pass for what is absent, nor unlike measurements for peers."""
import subprocess

from rig import RigCase
from support import BUILD, FAKE_NVML, RACKDYNO, Case, scored

GEMM = {"probe": "gpu-gemm", "duration": "10ms", "options": {"size": 32}, "optional": True}
IDLE = {"probe": "idle", "duration": "200ms", "options": {"settle": "1ms"}, "optional": True}
SMALL = {"size": "2MiB", "block_size": "16KiB", "queue_depth": 4}
DISK = {"probe": "disk", "duration": "20ms", "options": SMALL, "optional": True}
SCORE = "echo score: 1"


def alarms(answer):
    return {(found["kind"], found["severity"]) for found in answer["findings"]}


class Checked(Case):
    def check(self, *benchmarks, status=0, **env):
        self.plan(*benchmarks)
        return self.answer("check", "plan.json", status=status, env=env)


class Gpus(Checked):
    def setUp(self):
        super().setUp()
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="1",
                        RACKDYNO_CUDA=str(BUILD / "fakes" / "libfake_cuda.so"),
                        RACKDYNO_CUBLAS=str(BUILD / "fakes" / "libfake_cublas.so"))

    def card(self, vendor, kind):
        self.write("sysroot/sys/bus/pci/devices/0000:1a:00.0/vendor", vendor)
        self.write("sysroot/sys/bus/pci/devices/0000:1a:00.0/class", kind)

    def test_a_card_without_its_driver_is_a_fault(self):
        self.env["FAKE_NVML_INIT_STATUS"] = "9"
        for vendor, kind in (("0x1002", "0x038000"), ("0x10de", "0x030200")):
            self.card(vendor, kind)
            answer = self.check(scored("cpu", SCORE), GEMM, status=1)
            self.assertEqual(alarms(answer), {("failed", "critical")})
            self.assertEqual([run["status"] for run in answer["runs"]], ["ok", "failed"])
            self.assertEqual(self.answer("doctor", status=1)["checks"][0]["status"], "blocked")
        self.check(scored("cpu", SCORE), GEMM, CUDA_VISIBLE_DEVICES="")
        self.card("0x1a03", "0x030000")
        self.check(scored("cpu", SCORE), GEMM)

    def test_a_gpu_that_is_busy_or_full_is_not_excused(self):
        for code in ("2", "46", "100"):
            answer = self.check(GEMM, status=1, FAKE_CUDA_FAIL_CALL="1", FAKE_CUDA_FAIL_STATUS=code)
            self.assertEqual(alarms(answer), {("untested", "warning")})
        self.assertEqual(alarms(self.check(GEMM, FAKE_NVML_MIG="0")), {("untested", "info")})

    def test_uncorrectable_errors_are_a_fault_and_corrected_ones_are_not(self):
        errors = self.write("errors", "")
        erring = scored("x", f"echo >>{errors}; {SCORE}")
        self.write("sysroot/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed", "255\n")
        [run] = self.check(erring, FAKE_NVML_ERRORS_FILE=str(errors),
                           FAKE_NVML_ECC_CORRECTED="1")["runs"]
        self.assertIsNone(self.result(run)["telemetry"]["errors"]["ib.mlx5_0.port1.link_downed"])
        self.assertIn("link_downed is full", str(run["warnings"]))
        for counter in ("ECC_UNCORRECTED", "REMAPS_UNCORRECTED"):
            answer = self.check(erring, status=1, FAKE_NVML_ERRORS_FILE=str(errors),
                                **{f"FAKE_NVML_{counter}": "1"})
            self.assertEqual(alarms(answer), {("failed", "critical")})
        [run] = self.check(scored("x", SCORE), status=1, FAKE_NVML_REMAP_FAILED="1")["runs"]
        self.assertIn("row_remap_failed is set", self.result(run)["fault"])

    def test_a_link_that_stays_slow_under_load_is_a_warning(self):
        load = scored("x", f"sleep 0.7; {SCORE}", per="gpu")
        for generation, util, warns in (("1", "97", True), ("1", "0", False), ("4", "97", False)):
            [run] = self.check(load, FAKE_NVML_PCIE_GEN=generation, FAKE_NVML_UTIL=util)["runs"]
            self.assertEqual("PCIe link stayed at generation 1" in str(run["warnings"]), warns)

    def test_a_disturbed_idle_run_is_untested(self):
        self.assertEqual(alarms(self.check(IDLE)), {("untested", "info")})
        self.assertEqual(alarms(self.check({**IDLE, "optional": False}, status=1)),
                         {("untested", "warning")})

    def test_idle_runs_on_unlike_meters_have_unlike_definitions(self):
        def definition():
            return self.result(self.check(IDLE, FAKE_NVML_UTIL="0")["runs"][0])["definition"]

        by_gpu = definition()
        self.assertRegex(by_gpu, "^[0-9a-f]{16}-[0-9a-f]{6}$")
        self.assertEqual(definition(), by_gpu)
        self.write("sysroot/sys/class/hwmon/hwmon0/name", "power_meter\n")
        self.write("sysroot/sys/class/hwmon/hwmon0/power1_average", "700000000\n")
        self.assertNotEqual(definition(), by_gpu)


class Disks(Checked):
    def test_a_disk_that_is_too_full_or_not_there_is_not_excused(self):
        huge = {"folder": "/var/tmp", "any_storage": True, "size": "9000TB",
                "max_written": "9001TB"}
        for options in (huge, {"folder": "/nope"}):
            answer = self.check({**DISK, "options": options}, status=1)
            self.assertEqual(alarms(answer), {("untested", "warning")})

    def test_a_folder_that_is_skipped_is_told_and_changes_the_definition(self):
        disk = {**DISK, "options": {**SMALL, "any_storage": True}}
        runs = []
        for job in ("job.1", "job.2", "gone"):
            if job != "gone":
                (self.folder / job).mkdir()
            runs += self.check(disk, TMPDIR=str(self.folder / job))["runs"]
        first, second, third = (self.result(run)["definition"] for run in runs)
        self.assertTrue(first == second != third, (first, second, third))
        self.assertRegex(str(runs[2]["warnings"]), "gone.*'/var/tmp' was measured instead")

    def test_a_read_only_disk_is_a_finding(self):
        (self.folder / "ro").mkdir()
        script = 'mount --bind ro ro && mount -o remount,bind,ro ro && TMPDIR=$PWD/ro exec "$@"'
        inside = ("--map-root-user", "--mount", "sh", "-c", script, "sh")
        if subprocess.run(["unshare", *inside, "true"], cwd=self.folder, check=False).returncode:
            self.skipTest("there is no mount namespace")
        self.plan({**DISK, "options": {**SMALL, "any_storage": True}})
        done = self.rackdyno(*inside, RACKDYNO, "check", "plan.json", program="unshare", status=1)
        self.assertIn("read-only", done.stdout)


class OnSlurm(RigCase):
    def test_gpus_that_slurm_counts_need_their_driver(self):
        self.plan(scored("cpu", SCORE), GEMM, nodes="n7")
        answer = self.answer("check", "plan.json", status=1, env={"FAKE_NVML_INIT_STATUS": "9"})
        self.assertEqual(alarms(answer), {("failed", "critical")})
        self.assertEqual([run["status"] for run in answer["runs"]], ["ok"] + ["failed"] * 4)

    def test_slurms_word_alone_does_not_fail_a_cpu_benchmark(self):
        self.plan(scored("cpu", SCORE), nodes="n7")
        answer = self.answer("check", "plan.json", env={"RACKDYNO_NVML": "/no/such/library.so"})
        self.assertEqual(answer["findings"], [])
        self.assertIn("the GPUs are not metered", answer["runs"][0]["warnings"][0])

    def test_instances_that_slurm_counts_are_not_missing_gpus(self):
        self.plan(scored("cpu", SCORE), nodes="n7")
        split = {"FAKE_NVML_GPUS": "2", "FAKE_NVML_MIG": "0,1"}
        self.assertEqual(self.answer("check", "plan.json", env=split)["findings"], [])

    def test_a_missing_interface_is_not_excused(self):
        self.plan({"probe": "network", "options": {"interface": "nope0"}, "optional": True},
                  nodes="n1,n2")
        self.assertEqual(alarms(self.answer("check", "plan.json", status=1)),
                         {("untested", "warning")})

    def test_both_nodes_of_a_pair_report_their_faults(self):
        counter = self.write("sysroot/sys/devices/system/edac/mc/mc0/ue_count", "0\n")
        self.plan(scored("x", f"echo 1 >{counter}; {SCORE}", per="pair"), nodes="n1,n2")
        [run] = self.answer("check", "plan.json", status=1)["runs"]
        self.assertRegex(self.result(run)["fault"], r"rose by 1; n\d: .*ecc_uncorrected rose by 1")

    def test_a_pairs_coverage_is_that_of_its_worse_node(self):
        self.plan(scored("x", SCORE, per="pair"), nodes="n7,n8")
        dead = {"FAKE_NVML_NO_COUNTER_n8": "0", "FAKE_NVML_NO_POWER_n8": "0"}
        [run] = self.answer("check", "plan.json", env=dead)["runs"]
        self.assertEqual(self.result(run)["telemetry"]["coverage"], 0)
