"""gpu-gemm and gpu-triad, on a fake driver and a fake cuBLAS that compute on the CPU."""
import ctypes.util
import re
import unittest

from support import BUILD, FAKE_NVML, RACKDYNO_NODE, ROOT, Case, by_target
from test_cuda_header import TOOLKIT

FAKE_CUBLAS = BUILD / "fakes" / "libfake_cublas.so"
GEMM = ("gpu-gemm", "--size", "70")
TRIAD = ("gpu-triad", "--size", "1100000")  # no whole number of blocks

needs_kernel = unittest.skipUnless(
    '"ptx"' in (BUILD / "kernels" / "gpu_triad_images.c").read_text(), "built without nvcc")


class OnFakes(Case):
    def setUp(self):
        super().setUp()
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), RACKDYNO_CUBLAS=str(FAKE_CUBLAS),
                        RACKDYNO_CUDA=str(BUILD / "fakes" / "libfake_cuda.so"))

    def probe(self, *args, duration="10ms", status=0, **env):
        return self.answer("probe", *args, "--duration", duration, status=status, env=env)

    def refusal(self, *args, status=3, **env):
        done = self.rackdyno("probe", *args, "--duration", "10ms", status=status, env=env)
        self.assertEqual(done.stdout, "")
        self.assertIn("hint: ", done.stderr)
        return done.stderr

    def invalid(self, *args, **more):
        answer = self.probe(*args, status=1, **more)
        self.assertEqual((answer["valid"], answer["metrics"]), (False, []))
        return answer

    def assert_rate(self, answer, name, unit, work_per_pass, least_pass_s):
        metric, details = answer["metrics"][0], answer["details"]
        self.assertEqual((metric["name"], metric["unit"]), (name, unit))
        self.assertGreaterEqual(details["elapsed_s"], details["passes"] * least_pass_s)
        self.assertAlmostEqual(
            metric["value"] * 1e9 * details["elapsed_s"] / details["passes"] / work_per_pass, 1)


class Device(OnFakes):
    def test_the_gpu_is_chosen_by_uuid_or_in_pci_order(self):
        for args, env, place in (
            ((), {}, 0),
            (("--gpu", "2"), {"FAKE_NVML_REVERSED": "1"}, 2),
            (("--gpu", "GPU-local-3"), {}, 3),
            ((), {"CUDA_VISIBLE_DEVICES": "GPU-local-1"}, 1),
        ):
            details = self.probe(*GEMM, *args, **env)["details"]
            self.assertEqual((details["gpu_uuid"], details["gpu_model"]),
                             (f"GPU-local-{place}", "NVIDIA A100-SXM4-40GB"))

    def test_a_gpu_that_is_not_ours_is_never_used(self):
        self.assertIn("no GPU '2'",
                      self.refusal(*GEMM, "--gpu", "2", status=2, CUDA_VISIBLE_DEVICES="1"))
        self.assertIn("sees no GPU", self.refusal(*GEMM, CUDA_VISIBLE_DEVICES=""))
        self.assertIn("opened the GPU at 0000:07:00.0", self.refusal(*GEMM, FAKE_CUDA_BUS="7"))

    def test_a_mig_instance_is_named_as_such(self):
        answer = self.probe(*GEMM, FAKE_NVML_MIG="2", CUDA_VISIBLE_DEVICES="MIG-local-2-1")
        self.assertEqual(answer["details"]["mig_uuid"], "MIG-local-2-1")
        self.assertIn("not the whole GPU", str(answer["warnings"]))

    def test_what_is_missing_is_named_with_its_remedy(self):
        absent = str(self.folder / "absent.so")
        for env, words in (
            ({"RACKDYNO_NVML": absent}, "no NVIDIA driver"),
            ({"RACKDYNO_CUDA": ""}, "no CUDA driver is loaded while RACKDYNO_SYSROOT"),
            ({"RACKDYNO_CUDA": absent}, "point RACKDYNO_CUDA at"),
            ({"RACKDYNO_CUDA": str(FAKE_NVML)}, "has no cuInit"),
            ({"RACKDYNO_CUBLAS": absent}, "point RACKDYNO_CUBLAS at"),
            ({"FAKE_CUDA_FAIL_CALL": "1", "FAKE_CUDA_FAIL_STATUS": "802"}, "fabricmanager"),
            ({"FAKE_CUDA_FREE_MIB": "0"}, "39200 bytes on the GPU: out of memory"),
        ):
            self.assertIn(words, self.refusal(*GEMM, **env))

    def test_nvidias_stub_is_recognised(self):
        stub = TOOLKIT / "lib64" / "stubs" / "libcuda.so"
        if not stub.exists():
            self.skipTest("no CUDA toolkit")
        self.assertIn("stubs folder", self.refusal(*GEMM, RACKDYNO_CUDA=str(stub)))

    def install_cublas(self, folder, *releases):
        for release in releases:
            self.write(f"{folder}/libcublas.so.{release}", FAKE_CUBLAS.read_bytes())
        self.env["RACKDYNO_CUBLAS"] = ""

    def test_cublas_suits_the_driver_and_the_gpu(self):
        self.install_cublas("lib", 11, 12, 13)
        self.env["LD_LIBRARY_PATH"] = str(self.folder / "lib")
        for env, release in (({}, 13), ({"FAKE_CUDA_VERSION": "12040"}, 12),
                             ({"FAKE_CUDA_CAPABILITY": "70"}, 12)):
            self.assertEqual(self.probe(*GEMM, **env)["details"]["cublas"],
                             f"libcublas.so.{release}")

    def test_cublas_is_found_under_cuda_home(self):
        if ctypes.util.find_library("cublas") == "libcublas.so.11" or any(
                TOOLKIT.glob("lib*/libcublas.so.11")):
            self.skipTest("a real cuBLAS 11 is installed")
        self.install_cublas("cuda/lib64", 11)
        self.env.update(FAKE_CUDA_VERSION="11080", LD_LIBRARY_PATH="", CUDA_HOME="")
        self.assertIn("no cuBLAS for this driver", self.refusal(*GEMM))
        details = self.probe(*GEMM, CUDA_HOME=str(self.folder / "cuda"))["details"]
        self.assertEqual(details["cublas"], f"{self.folder}/cuda/lib64/libcublas.so.11")


class Gemm(OnFakes):
    def test_the_rate_counts_two_operations_for_each_term(self):
        answer = self.probe(*GEMM, duration="200ms", FAKE_CUBLAS_GEMM_MS="20")
        self.assert_rate(answer, "flops", "GFLOP/s", 2 * 70**3, 0.02)
        self.assertGreaterEqual(answer["details"]["elapsed_s"], 0.2)

    def test_auto_is_fp64_only_on_a_card_built_for_it(self):
        for ratio, precision in (("2", "fp64"), ("32", "fp32"), ("64", "fp32")):
            details = self.probe(*GEMM, FAKE_CUDA_FP64_RATIO=ratio)["details"]
            self.assertEqual(details["precision"], precision)

    def test_each_precision_passes_and_can_fail(self):
        for precision in ("fp64", "fp32", "bf16"):
            args = (*GEMM, "--precision", precision)
            self.assertEqual(self.probe(*args)["details"]["precision"], precision)
            for fault, words in (("nan", "row 69 of column 69 is nan"), ("off", "row 69 of"),
                                 ("idle", "row 0 of column 0 is -nan")):
                answer = self.invalid(*args, FAKE_CUBLAS_FAULT=fault, FAKE_CUBLAS_FROM="3")
                self.assertIn(words, answer["reason"])

    def test_a_fault_that_passes_ends_a_long_run(self):
        answer = self.invalid(*GEMM, duration="1h", FAKE_CUBLAS_GEMM_MS="20",
                              FAKE_CUBLAS_FAULT="off", FAKE_CUBLAS_FROM="70",
                              FAKE_CUBLAS_UNTIL="90")
        self.assertLess(answer["details"]["passes"], 120)

    def test_fp32_is_never_tf32(self):
        args = (*GEMM, "--precision", "fp32")
        self.assertTrue(self.probe(*args, NVIDIA_TF32_OVERRIDE="1")["valid"])
        self.invalid(*args, FAKE_CUBLAS_FAULT="tf32")

    def test_bf16_needs_ampere(self):
        self.assertIn("has 7.5",
                      self.refusal(*GEMM, "--precision", "bf16", FAKE_CUDA_CAPABILITY="75"))


@needs_kernel
class Triad(OnFakes):
    def test_the_clock_stops_only_when_the_gpu_does(self):
        answer = self.probe(*TRIAD, duration="300ms", FAKE_CUDA_LAUNCH_MS="40")
        self.assert_rate(answer, "bandwidth", "GB/s", 1100000 // 64 * 64, 0.04)

    def test_one_wrong_bit_in_any_pass_is_found(self):
        self.assertIn("element 34373 is", self.invalid(*TRIAD, duration="1h",
                                                       FAKE_CUDA_WRONG_LAUNCH="9")["reason"])
        # Beyond the pieces that a short run looks at on its way.
        self.assertIn("element 1048575 is", self.invalid("gpu-triad", "--size", "32MiB",
                                                         FAKE_CUDA_WRONG_LAUNCH="1")["reason"])

    def test_an_older_driver_or_gpu_gets_the_ptx(self):
        for env, kernel in (({}, "sm_80"), ({"FAKE_CUDA_VERSION": "11040"}, "ptx"),
                            ({"FAKE_CUDA_CAPABILITY": "490"}, "ptx")):
            self.assertEqual(self.probe(*TRIAD, **env)["details"]["kernel"], kernel)
        self.assertTrue(self.probe(*TRIAD, FAKE_CUDA_CAPABILITY="70")["valid"])
        self.assertIn("no newer than this driver's CUDA 12.4",
                      self.refusal(*TRIAD, FAKE_CUDA_VERSION="12040", FAKE_CUDA_NO_JIT="1"))

    def test_the_size_answers_to_the_memory_and_the_cache(self):
        answer = self.probe("gpu-triad", FAKE_CUDA_FREE_MIB="5")
        self.assertEqual(answer["details"]["size_bytes"], 4 << 20)
        self.assertIn("room for only 4 MiB", str(answer["warnings"]))
        self.assertEqual(self.probe(*TRIAD)["warnings"], [])
        self.assertIn("L2 cache", str(self.probe(*TRIAD, FAKE_CUDA_L2_KIB="512")["warnings"]))
        self.assertIn("need 1024 MiB", self.refusal("gpu-triad", "--size", "1GiB"))
        self.assertIn("need 160 MiB", self.refusal("gpu-triad", FAKE_CUDA_L2_KIB="40960"))

    def test_check_runs_both_on_each_gpu_and_blames_the_right_one(self):
        self.env.update(FAKE_NVML_GPUS="3", FAKE_CUDA_WRONG_LAUNCH="2", FAKE_CUDA_WRONG_GPU="1")
        self.plan({"probe": "gpu-gemm", "duration": "20ms", "options": {"size": 32}},
                  {"probe": "gpu-triad", "duration": "20ms", "options": {"size": "1MiB"}})
        answer = self.answer("check", "plan.json", status=1)
        gemm, triad = by_target(answer, "gpu-gemm"), by_target(answer, "gpu-triad")
        self.assertEqual([run["status"] for run in triad.values()], ["ok", "failed", "ok"])
        self.assertEqual([run["status"] for run in gemm.values()], ["ok"] * 3)
        for target, run in gemm.items():
            self.assertEqual(self.result(run)["details"]["gpu_uuid"][-1], target[-1])


class Bench(OnFakes):
    def bench(self, status):
        return self.rackdyno("--rounds", "1", "--seconds", "0.01", "--energy-seconds", "0.5",
                             program=ROOT / "bench" / "gpu", status=status,
                             env={"PATH": f"{self.folder}/bin:{self.env['PATH']}",
                                  "RACKDYNO_BENCH_BUILD": str(self.folder)})

    def test_without_a_gpu_the_script_says_so(self):
        self.write("bin/nvidia-smi", "#!/bin/sh\necho No devices were found; exit 6\n", True)
        self.assertIn("no NVIDIA GPU", self.bench(3).stderr)

    @needs_kernel
    def test_the_script_tells_a_hit_from_a_miss(self):
        self.env["FAKE_CUDA_FREE_MIB"] = "3"
        self.write("reference", "#!/bin/sh\n[ $1 = bf16 ] && echo 1e9 || echo 1e-9\n", True)
        for name, code in {
            "nvidia-smi": '[ "$1" = -L ] && echo GPU 0 || echo 500',
            "nvcc": 'until [ "$1" = -o ]; do shift; done; cp reference "$2"',
            "ldd": "echo libc.so.6",
            "rackdyno-node": 'case "$*" in probe*gpu-gemm*) set -- "$@" --size 16; esac\n'
                             f'exec "{RACKDYNO_NODE}" "$@"',
        }.items():
            self.write(f"bin/{name}", f"#!/bin/sh\n{code}\n", True)
        printed = self.bench(1).stdout
        self.assertEqual(re.findall(r": (met|MISSED)$", printed, re.M),
                         ["met", "met", "met", "MISSED", "MISSED"])
        self.assertRegex(printed, r"ratio 0\.[45]\d*; target 1")
