"""The probe command, and the kernels on CPUs that this machine can only emulate."""
import csv
import os
import platform
import shutil
import unittest
from pathlib import Path

from support import BUILD, RACKDYNO_NODE, ROOT, Case

BRIEF = ("--duration", "20ms")
SMALL = ("--size", "4MiB")
ALLOWED = sorted(os.sched_getaffinity(0))


class Probe(Case):
    def test_each_gives_a_checked_figure_on_an_empty_sysroot(self):
        for probe, more, name, unit in (("flops", (), "flops", "GFLOP/s"),
                                        ("triad", SMALL, "bandwidth", "GB/s")):
            for isa in ("auto", "plain"):
                with self.subTest(probe=probe, isa=isa):
                    answer = self.answer("probe", probe, "--isa", isa, *BRIEF, *more,
                                         program=RACKDYNO_NODE)
                    headline, slowest = answer["metrics"]
                    threads = answer["details"]["per_thread"]
                    self.assertIs(answer["valid"], True)
                    self.assertEqual((headline["name"], headline["unit"]), (name, unit))
                    self.assertEqual([thread["cpu"] for thread in threads], ALLOWED)
                    self.assertAlmostEqual(headline["value"], sum(t["value"] for t in threads))
                    self.assertEqual(slowest["value"], min(t["value"] for t in threads))
                    self.assertGreater(slowest["value"], 0)
                    self.assertGreaterEqual(answer["details"]["elapsed_s"], 0.02)

    def test_threads_stay_inside_the_allowed_cpus(self):
        def confine():
            os.sched_setaffinity(0, ALLOWED[-1:])

        answer = self.answer("probe", "flops", *BRIEF, preexec_fn=confine)
        self.assertEqual(answer["details"]["cpus"], str(ALLOWED[-1]))
        done = self.rackdyno("probe", "flops", "--threads", 2, status=3, preexec_fn=confine)
        self.assertIn("set threads to at most 1", done.stderr)

    @unittest.skipIf(len(ALLOWED) < 2, "needs two CPUs")
    def test_siblings_are_used_only_when_asked_for(self):
        for cpu in ALLOWED:
            self.write(f"sysroot/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list",
                       ",".join(map(str, ALLOWED)))
        for more, threads in (((), 1), (("--threads", 2), 2)):
            answer = self.answer("probe", "flops", *BRIEF, *more)
            self.assertEqual(answer["details"]["threads"], threads)

    def test_triad_keeps_to_the_memory_limit(self):
        cache = f"sysroot/sys/devices/system/cpu/cpu{ALLOWED[0]}/cache/index3"
        self.write(f"{cache}/level", "3\n")
        self.write(f"{cache}/size", "2048K\n")
        self.write("sysroot/proc/self/cgroup", "0::/job\n")
        self.write("sysroot/sys/fs/cgroup/job/memory.max", f"{20 << 20}\n")
        answer = self.answer("probe", "triad", "--threads", 1, *BRIEF)
        self.assertEqual(answer["details"]["size_bytes"], 12 << 20)
        self.assertIn("memory is short", answer["warnings"][0])

        self.write("sysroot/sys/fs/cgroup/job/memory.max", f"{10 << 20}\n")
        done = self.rackdyno("probe", "triad", "--threads", 1, *BRIEF, status=3)
        self.assertIn("to outgrow the caches", done.stderr)

    def test_wrong_arithmetic_gives_no_figure(self):
        if self.answer("probe", "flops", *BRIEF)["details"]["isa"] not in ("avx2", "avx512"):
            self.skipTest("only on x86 with FMA does the reference call the C library")
        env = {"LD_PRELOAD": str(BUILD / "fakes" / "libfake_fma.so"),
               "ASAN_OPTIONS": self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        answer = self.answer("probe", "flops", *BRIEF, env=env, status=1)
        self.assertEqual((answer["valid"], answer["metrics"]), (False, []))
        self.assertIn("wrong arithmetic on CPU", answer["reason"])
        done = self.rackdyno("probe", "flops", *BRIEF, env=env, status=1)
        self.assertNotIn("GFLOP/s", done.stdout)
        self.assertIn("wrong arithmetic on CPU", done.stderr)

    def test_text_and_csv(self):
        done = self.rackdyno("probe", "triad", *BRIEF, *SMALL)
        self.assertRegex(done.stdout, r"bandwidth +[\d.]+ +GB/s")
        self.assertIn("not the bandwidth of memory", done.stderr)
        done = self.rackdyno("probe", "flops", "--format", "csv", *BRIEF)
        rows = list(csv.DictReader(done.stdout.splitlines()))
        self.assertEqual([row["metric"] for row in rows], ["flops", "slowest_thread"])
        self.assertGreater(float(rows[0]["value"]), 0)

    def test_mistakes_are_explained(self):
        foreign = "avx2" if platform.machine() == "aarch64" else "neon"
        for args, status, words in ((("traid",), 2, "triad"),
                                    (("flops", "--duration", "1ms"), 2, "at least 10ms"),
                                    (("flops", *SMALL), 2, "unknown option"),
                                    (("flops", "--threads", 0), 2, "at least 1"),
                                    (("flops", "--isa", foreign), 3, f"cannot run the {foreign}")):
            with self.subTest(args=args):
                done = self.rackdyno("probe", *args, status=status)
                self.assertIn(words, done.stderr)
                self.assertEqual(done.stdout, "")


class Emulated(Case):
    def check_kernels(self, compiler, emulator, *emulator_args):
        for program in (compiler, emulator):
            if not shutil.which(program):
                self.skipTest(f"{program} is not installed")
        source = ROOT / "src"
        sources = [Path(__file__).with_name("kernel_check.c"),
                   *source.glob("probe/kernel*.c"), *source.glob("probe/*_work.c"),
                   *(source / f"base/{name}.c" for name in ("base", "error", "strlist", "text"))]
        self.rackdyno("-std=gnu17", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-Wconversion",
                      "-Werror", "-static", "-I", source, *sources, "-lm", "-o", "check",
                      program=compiler)
        return self.rackdyno(*emulator_args, "./check", program=emulator).stdout.splitlines()

    def test_neon(self):
        self.assertEqual(self.check_kernels("aarch64-linux-gnu-gcc", "qemu-aarch64"),
                         ["auto is neon", "neon triad: right", "neon flops: right",
                          "plain triad: right", "plain flops: right"])

    def test_an_x86_without_avx_falls_back(self):
        self.assertEqual(self.check_kernels("x86_64-linux-gnu-gcc", "qemu-x86_64",
                                            "-cpu", "Nehalem"),
                         ["auto is plain", "plain triad: right", "plain flops: right"])
