"""`energy --job`, on a real Slurm with and without accounting."""
import time
import unittest

from recorded import DEFAULTS, Series, write_recording
from rig import RigCase, wait_until


class WithoutAccounting(RigCase):
    node_count = 4
    source = "squeue"

    def submit(self, nodes, command):
        return self.rig.run("sbatch", "--parsable", "-w", nodes, "-p", "cpu", "--mem=10", "-o",
                            "/dev/null", "--wrap", command).strip()

    def energy(self, job):
        """Far from UTC, as Slurm prints local times."""
        return self.answer("energy", "--job", job, env={"TZ": "XYZ-9"})

    def test_a_jobs_nodes_times_and_company(self):
        now_s = int(time.time())
        site = {"defaults": DEFAULTS, "racks": [
            {"name": "r", "pdus": "pdu", "nodes": {"name": "n[1-3]", "feeds": ["pdu/[1-3]"]}}]}
        write_recording(self.folder / "rackdyno-data", site, [
            Series(f"pdu/{node}", "W", [(now_s + s, 100 * node) for s in range(-20, 400, 10)])
            for node in (1, 2, 3)])
        other = self.submit("n2", "sleep 300")
        alone, shared = self.submit("n3", "sleep 2"), self.submit("n[1-2]", "sleep 2")
        wait_until(lambda: self.queued("%i") == [other], "the short jobs end")
        wait_until(lambda: self.energy(shared)["job"]["state"] == "COMPLETED", "that is known")

        answer = self.energy(shared)
        self.assertEqual(answer["job"], {"id": shared, "state": "COMPLETED", "nodes": "n[1-2]",
                                         "source": self.source, "shared_with": [other]})
        self.assertIn("shared its nodes", answer["warnings"][0])
        self.assertTrue(2 <= answer["duration_s"] < 60)
        self.assertAlmostEqual(answer["energy_kwh"] * 3.6e6, 300 * answer["duration_s"])
        self.assertEqual(self.energy(alone)["job"]["shared_with"], [])
        self.assertIn("still running", " ".join(self.energy(other)["warnings"]))
        self.assertIn("does not know it", self.rackdyno("energy", "--job", 999, status=2).stderr)


class WithAccounting(WithoutAccounting):
    accounting = True
    source = "sacct"


if __name__ == "__main__":
    unittest.main()
