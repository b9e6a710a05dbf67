"""`health`: by hand, and as the HealthCheckProgram and the epilog of real Slurm daemons."""
import json
import shlex
import unittest
from concurrent.futures import ThreadPoolExecutor

from draining import DrainCase
from rig import wait_until
from support import FAKE_NVML, RACKDYNO_NODE, ROOT, Case


def statuses(answer):
    return {check["name"]: check["status"] for check in answer["checks"]}


class NodeCase(Case):
    def rackdyno(self, *args, program=RACKDYNO_NODE, **more):
        return super().rackdyno(*args, program=program, **more)


class Looking(NodeCase):
    def health(self, *args, status=0, **nvml):
        env = {"RACKDYNO_NVML": str(FAKE_NVML)} if nvml else {}
        env.update({f"FAKE_NVML_{name}": value for name, value in nvml.items()})
        return self.answer("health", *args, env=env, status=status)

    def test_a_node_with_nothing_to_look_at_is_not_called_healthy(self):
        self.assertEqual(self.health()["verdict"], "unjudged")
        self.assertEqual(statuses(self.health("--cpus", 4, status=3))["cpus"], "unknown")

    def test_missing_parts_are_faults(self):
        self.write("sysroot/sys/devices/system/cpu/online", "0-3,6\n")
        self.write("sysroot/proc/meminfo", "MemTotal: 8388608 kB\n")
        self.write("sysroot/sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n")
        self.write("sysroot/sys/class/infiniband/mlx5_1/ports/1/state", "1: DOWN\n")
        enough = {"--cpus": 5, "--memory": "8GiB", "--ib-ports": 1, "--gpus": 4}
        self.assertEqual(self.health(*sum(enough.items(), ()), GPUS="4")["verdict"], "healthy")
        more = {"--cpus": 6, "--memory": "9GiB", "--ib-ports": 2, "--gpus": 5}
        self.assertEqual(statuses(self.health(*sum(more.items(), ()), GPUS="4", status=1)),
                         {"cpus": "fault", "memory": "fault", "infiniband": "fault",
                          "gpus": "fault", "errors": "ok"})

    def test_only_grave_errors_are_faults(self):
        self.health(ECC_CORRECTED="9", REMAPS_UNCORRECTED="1")
        self.assertIn("gpu1.ecc_uncorrected is 2",
                      str(self.health(ECC_UNCORRECTED="0,2,0", status=1)))
        self.assertEqual(statuses(self.health(LOST="2", status=1))["gpus"], "fault")
        self.write("sysroot/sys/devices/system/edac/mc/mc0/ue_count", "1\n")
        self.assertEqual(statuses(self.health(status=1))["errors"], "fault")

    def test_a_hung_driver_does_not_hang_it(self):
        self.assertEqual(self.health("--time-limit", "2s", HANG="1", status=(1, 3))["verdict"],
                         "suspect")
        self.env["RACKDYNO_GPU_TIMEOUT"] = "1h"
        self.assertIn("did not end within",
                      str(self.health("--time-limit", "1s", HANG_CALL="1", status=3)))

    def test_bad_usage(self):
        for args, words in ((["--drain"], "need each other"), (["--probe", "disk"], "'disk'"),
                            (["--probe", "flops=x"], "'x'"), (["--node", "n[1-2]"], "--node")):
            self.assertIn(words, self.rackdyno("health", *args, status=2).stderr)


class OnSlurm(NodeCase, DrainCase):
    """Slurm runs the packaged script, with options that each test chooses."""

    def install(self, key, options):
        names = ("SLURM_CONF", "RACKDYNO_SYSROOT", "RACKDYNO_NVML", "ASAN_OPTIONS")
        script = (ROOT / "packaging" / "rackdyno-health").read_text()
        words = " ".join(f"{name}={shlex.quote(self.env[name])}" for name in names)
        ours = script.replace(
            "rackdyno-node health --output /run/rackdyno-health.json",
            f"{words} FAKE_NVML_GPUS=$(cat {self.folder}/$SLURMD_NODENAME.gpus || echo 4) "
            f"{RACKDYNO_NODE} health --output {self.folder}/$SLURMD_NODENAME.json {options}")
        self.assertNotEqual(ours, script)
        with open(self.env["SLURM_CONF"], encoding="utf-8") as file:
            plain = file.read()
        self.configure(f"{plain}{key}={self.write('check', ours, executable=True)}\n")
        self.addCleanup(self.configure, plain)

    def configure(self, text):
        with open(self.env["SLURM_CONF"], "w", encoding="utf-8") as file:
            file.write(text)
        self.rig.run("scontrol", "reconfigure")

    def test_as_the_health_check_it_drains_and_resumes_and_the_job_goes_on(self):
        job = self.occupy("n1")
        answer = self.answer("health", "--node", "n1", "--probe", "flops=1e9")
        self.assertEqual(statuses(answer)["flops"], "skipped")
        self.drain("n3", "bad DIMM")
        self.write("n1.gpus", "3")
        self.install("HealthCheckInterval=1\nHealthCheckProgram",
                     "--gpus 4 --drain --max-drained 2 --resume")
        wait_until(lambda: "n1" in self.reasons(), "n1 is drained")
        self.assertRegex(self.reasons()["n1"],
                         r"^rackdyno health: gpus: 3 GPUs, but it should have 4 \[\w{6}\]$")
        self.write("n1.gpus", "4")
        wait_until(lambda: "n1" not in self.reasons(), "n1 is resumed")
        wait_until((self.folder / "n3.json").exists, "n3 has been looked at")
        self.assertEqual(self.reasons(), {"n3": "bad DIMM"})
        self.assertEqual(self.queued("%i:%T"), [f"{job}:RUNNING"])

    def test_as_the_epilog_it_probes_a_node_whose_last_job_has_ended(self):
        self.install("Epilog", "--probe flops=1e9 --duration 10ms --drain --max-drained 1")
        self.rig.run("sbatch", "-w", "n2", "-o", "/dev/null", "--wrap", "true")
        wait_until((self.folder / "n2.json").exists, "the epilog has run")
        answer = json.loads((self.folder / "n2.json").read_text())
        self.assertEqual((statuses(answer), answer["action"]),
                         ({"gpus": "ok", "errors": "ok", "flops": "fault"}, "drained"))
        self.assertRegex(self.reasons()["n2"], "^rackdyno health: flops: .* should reach")

    def test_nodes_that_fail_together_keep_to_the_limit_and_an_edited_reason_is_not_ours(self):
        args = ["health", "--gpus", "5", "--drain", "--max-drained", "1", "--node"]
        self.assertEqual(self.answer(*args, "n1", "--dry-run", status=1)["action"], "dry_run")
        self.assertEqual(self.reasons(), {})
        # Each waits until all have seen that there is room.
        self.wrap("scontrol", f'touch {self.folder}/saw.$2; for _ in $(seq 600); do '
                  f'(($(ls {self.folder}/saw.* | wc -l) >= 3)) && break; sleep 0.02; done\n'
                  'exec "$real" "$@"')
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda node: self.rackdyno(*args, node, status=1), ("n1", "n2", "n3")))
        self.assertLessEqual(len(self.reasons()), 1)
        self.rackdyno(*args, "n4", status=1)
        ((node, reason),) = self.reasons().items()

        self.drain(node, f"{reason}; ticket 7, keep it out")
        self.assertIsNone(self.answer("health", "--resume", "--node", node)["action"])
        self.drain(node, reason)
        self.assertEqual(self.answer("health", "--resume", "--node", node)["action"], "resumed")


if __name__ == "__main__":
    unittest.main()
