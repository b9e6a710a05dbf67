"""The disk probe, on a small file."""
import lzma
import os
import resource
import subprocess
import tempfile
from pathlib import Path

from rig import wait_until
from support import Case

MIB = 1 << 20
SMALL = ("--size", "2MiB", "--block-size", "16KiB", "--queue-depth", 4)
BRIEF = (*SMALL, "--duration", "50ms")


def file_system(folder):
    return subprocess.run(["stat", "--file-system", "--format=%T", folder], capture_output=True,
                          text=True, check=False).stdout.strip()


class Disk(Case):
    def folder_on(self, *kinds):
        for parent in (self.folder, "/var/tmp", "/dev/shm"):
            if file_system(parent) in kinds:
                scratch = tempfile.TemporaryDirectory(prefix="rackdyno-", dir=parent)
                self.addCleanup(scratch.cleanup)
                return Path(scratch.name)
        return self.skipTest(f"there is no folder on {' or '.join(kinds)}")

    def disk(self):
        return self.folder_on("ext2/ext3", "xfs", "btrfs")

    def start_reading(self, folder):
        """A probe that only reads, and the path of its scratch file once that is laid out."""
        child = self.start("probe", "disk", "--folder", folder, *SMALL, "--read-pct", 100,
                           "--duration", "30s")
        process = Path(f"/proc/{child.pid}")
        wait_until(lambda: "[aio]" in (process / "maps").read_text(), "the probe reads", 20)
        [scratch] = [fd for fd in (process / "fd").iterdir() if str(folder) in os.readlink(fd)]
        return child, scratch

    def test_the_figures_agree_with_each_other_and_no_file_is_left(self):
        folder = self.disk()
        answer = self.answer("probe", "disk", *BRIEF, env={"TMPDIR": str(folder)})
        details = answer["details"]
        self.assertEqual([(metric["name"], metric["unit"]) for metric in answer["metrics"][:4]],
                         [("bandwidth", "GB/s"), ("iops", "IOPS"), ("latency_p50", "us"),
                          ("latency_p99", "us")])
        bandwidth, iops, *latencies = (metric["value"] for metric in answer["metrics"])
        self.assertAlmostEqual(iops * details["elapsed_s"], details["reads"] + details["writes"], 3)
        self.assertAlmostEqual(bandwidth, iops * 16384 / 1e9)
        self.assertEqual(latencies, sorted(latencies))
        self.assertTrue(0 < latencies[0] and latencies[-1] <= details["elapsed_s"] * 1e6)
        self.assertGreaterEqual(details["elapsed_s"], 0.05)
        self.assertEqual([details[key] for key in ("folder", "direct", "read_pct", "capped")],
                         [str(folder), True, 20, False])
        self.assertEqual(list(folder.iterdir()), [])

    def test_the_cap_ends_the_run_and_counts_the_laying_out(self):
        answer = self.answer("probe", "disk", "--folder", self.disk(), *SMALL, "--duration", "1h",
                             "--max-written", "3MiB")
        details = answer["details"]
        self.assertEqual((details["capped"], details["writes"]), (True, 63))
        self.assertEqual(details["written_bytes"], 2 * MIB + 4096 + 63 * 16384)
        self.assertIn("reached max-written", answer["warnings"][0])

    def test_the_file_is_nameless_direct_and_incompressible_and_a_kill_leaves_nothing(self):
        folder = self.disk()
        child, scratch = self.start_reading(folder)
        facts = Path(str(scratch).replace("/fd/", "/fdinfo/")).read_text().split()
        self.assertTrue(int(facts[facts.index("flags:") + 1], 8) & os.O_DIRECT)
        self.assertEqual(scratch.stat().st_nlink, 0)
        data = scratch.read_bytes()
        child.kill()
        child.wait()
        self.assertEqual(len(data), 2 * MIB)
        self.assertGreaterEqual(len(lzma.compress(data)), len(data))
        self.assertEqual(list(folder.iterdir()), [])

    def test_damaged_data_gives_no_figure(self):
        child, scratch = self.start_reading(self.disk())
        with scratch.open("r+b") as file:
            file.seek(MIB + 100)
            file.write(b"damage")
        output, errors = child.communicate(timeout=60)
        self.assertEqual(child.returncode, 1, errors)
        self.assertIn(f"the block at byte {MIB} ", errors)
        self.assertNotIn("GB/s", output)

    def test_tmpfs_is_refused_unless_asked_for(self):
        folder = self.folder_on("tmpfs")
        errors = self.rackdyno("probe", "disk", "--folder", folder, *BRIEF, status=3).stderr
        self.assertRegex(errors, r"\(tmpfs\) is in memory\n.*any-storage")
        answer = self.answer("probe", "disk", "--folder", folder, *BRIEF, "--any-storage")
        self.assertEqual((answer["valid"], answer["details"]["direct"]), (True, False))
        self.assertIn("is in memory", answer["warnings"][0])
        self.assertEqual(list(folder.iterdir()), [])

    def test_a_default_folder_in_memory_is_passed_over(self):
        if file_system("/var/tmp") not in ("ext2/ext3", "xfs", "btrfs"):
            self.skipTest("/var/tmp is not on a disk")
        answer = self.answer("probe", "disk", *BRIEF, env={"TMPDIR": str(self.folder_on("tmpfs"))})
        self.assertEqual(answer["details"]["folder"], "/var/tmp")

    def test_a_network_block_device_is_refused(self):
        folder = self.disk()
        device = folder.stat().st_dev
        self.write(f"sysroot/sys/dev/block/{os.major(device)}:{os.minor(device)}/uevent",
                   "MAJOR=1\nDEVNAME=rbd0\nDEVTYPE=disk\n")
        errors = self.rackdyno("probe", "disk", "--folder", folder, *BRIEF, status=3).stderr
        self.assertIn("on rbd0) is network storage", errors)

    def test_what_cannot_work_is_refused_with_a_remedy(self):
        folder = self.disk()
        for status, words, options in (
                (2, "multiple of 4KiB", ("--block-size", "6000")),
                (2, "at least 8192KiB", ("--size", "4MiB")),
                (2, "set max-written well above", ("--size", "1GiB", "--max-written", "1GiB")),
                (3, "has room for a file of", ("--size", "9000TB", "--max-written", "9001TB"))):
            with self.subTest(words):
                done = self.rackdyno("probe", "disk", "--folder", folder, *options, status=status)
                self.assertIn(words, done.stderr)
        done = self.rackdyno("probe", "disk", "--folder", folder / "none", status=3)
        self.assertIn("one that exists", done.stderr)
        done = self.rackdyno(
            "probe", "disk", "--folder", folder, *BRIEF, status=3,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
        self.assertIn("has room for a file of 1 MiB, not 2 MiB", done.stderr)
        self.assertEqual(list(folder.iterdir()), [])

    def test_a_plan_passes_its_options(self):
        options = {"folder": str(self.disk()), "size": "8MiB", "read_pct": 100}
        self.plan({"probe": "disk", "duration": "50ms", "options": options})
        [run] = self.answer("check", "plan.json")["runs"]
        self.assertEqual((run["status"], run["metrics"][0]["name"]), ("ok", "bandwidth"))
