"""The state command, on a fake tree and the fake NVML."""
import csv
import io
import json

from support import FAKE_NVML, RACKDYNO, RACKDYNO_NODE, Case


class State(Case):
    def setUp(self):
        super().setUp()
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), FAKE_NVML_GPUS="2",
                        LOADEDMODULES="gcc/13:openmpi/5.0")

    def save(self, name, cmdline="ro quiet", memory_kib=263717412, **env):
        self.write("sysroot/proc/cmdline", cmdline + "\n")
        self.write("sysroot/proc/meminfo", f"MemTotal: {memory_kib} kB\n")
        return self.write(name, self.answer("state", env=env))

    def test_both_programs_answer(self):
        for program in (RACKDYNO, RACKDYNO_NODE):
            answer = self.answer("state", program=program, env={
                "SLURMD_NODENAME": "n7", "FAKE_NVML_PCIE_REPLAYS": "0,12", "FAKE_NVML_MIG": "1"})
            self.assertEqual(answer["node"], "n7")
            self.assertEqual(answer["state"]["modules"], "gcc/13 openmpi/5.0")
            self.assertEqual([answer["state"][f"gpu{k}.mig"] for k in (0, 1)], [False, True])
            self.assertEqual(answer["errors"]["gpu1.pcie_replays"], 12)

    def test_text_and_csv(self):
        self.write("sysroot/sys/class/dmi/id/bios_version", "1.4\x1b[2J\n")
        text = self.rackdyno("state").stdout
        self.assertRegex(text, r"gpu1\.power_limit_w +400\n")
        self.assertNotIn("\x1b", text)
        rows = dict(csv.reader(io.StringIO(self.rackdyno("state", "--format", "csv").stdout)))
        self.assertEqual((rows["gpu0.ecc"], rows["errors.gpu0.ecc_corrected"]), ("true", "0"))

    def test_no_secret_is_shown(self):
        saved = self.save("a.json", "ro join_token=hunter2", MY_PASSWORD="hunter2").read_text()
        self.assertIn("join_token=***", saved)
        self.assertNotIn("hunter2", saved)

    def test_a_failing_driver_is_a_warning(self):
        done = self.rackdyno("state", env={"FAKE_NVML_INIT_STATUS": "18"})
        self.assertIn("reboot", done.stderr)
        self.assertIn("modules", done.stdout)

    def test_a_failed_call_never_gives_a_wrong_value(self):
        self.env.update(FAKE_NVML_GPUS="1", FAKE_NVML_ECC_CORRECTED="5")
        whole = self.answer("state", program=RACKDYNO_NODE)
        for call in range(1, 45):
            answer = self.answer("state", program=RACKDYNO_NODE,
                                 env={"FAKE_NVML_FAIL_CALL": str(call)})
            for part in ("state", "errors"):
                self.assertLessEqual(answer[part].items(), whole[part].items(), call)

    def test_like_nodes_do_not_differ(self):
        a = self.save("a.json", "ro quiet ip=10.0.0.1 root=UUID=aa BOOTIF=01-aa",
                      SLURMD_NODENAME="n1")
        b = self.save("b.json", "BOOTIF=01-bb quiet root=UUID=bb ro ip=10.0.0.2", 263709000,
                      SLURMD_NODENAME="n2", FAKE_NVML_PCIE_GEN="1", FAKE_NVML_PCIE_REPLAYS="3",
                      LOADEDMODULES="openmpi/5.0:gcc/13")
        self.assertEqual(self.rackdyno("state", "diff", a, b).stdout, "No differences.\n")

    def test_real_differences_are_shown(self):
        a = self.save("a.json")
        b = self.save("b.json", "ro nosmt quiet", 247200000, FAKE_NVML_PCIE_WIDTH="16,8",
                      LOADEDMODULES="gcc/14:openmpi/5.0", SLURMD_NODENAME="n2")
        self.assertEqual(self.rackdyno("state", "diff", a, b, status=1).stdout.splitlines(), [
            "gpu1.pcie_width: 16 -> 8", "kernel.cmdline: added nosmt",
            "memory.total_bytes: 251.5 GiB -> 235.7 GiB", "modules: gcc/13 -> gcc/14"])
        answer = self.answer("state", "diff", a, b, status=1)
        self.assertEqual(answer["b"]["node"], "n2")
        self.assertEqual(answer["differences"][1], {"key": "kernel.cmdline", "a": "", "b": "nosmt"})
        table = self.rackdyno("state", "--format", "csv", "diff", a, b, status=1).stdout
        self.assertEqual(table.splitlines()[:2], ["key,a,b", "gpu1.pcie_width,16,8"])

    def test_runs_by_folder_and_by_id(self):
        self.write("work/runs/r1/state.json", {"state": {"cpu.boost": True}})
        self.write("work/runs/r2/state.json", {"state": {}})
        answer = self.answer("state", "--dir", "work", "diff", "work/runs/r1", "r2", status=1,
                             program=RACKDYNO_NODE)
        self.assertEqual(answer["differences"], [{"key": "cpu.boost", "a": True, "b": None}])

    def test_bad_input(self):
        good = self.save("a.json")
        self.write("cut.json", good.read_text()[:40])
        self.write("other.json", json.dumps({"state": [1]}))
        for args, words in ((["diff", good], "two states"), (["dif", good, good], "two states"),
                            (["diff", good, "r9"], "no run in"),
                            (["diff", good, "sysroot"], "state.json"),
                            (["diff", "cut.json", good], "cut.json"),
                            (["diff", self.write("text", "key value"), good], "--format json"),
                            (["diff", good, "other.json"], "no machine state")):
            self.assertIn(words, self.rackdyno("state", *args, status=2).stderr)
