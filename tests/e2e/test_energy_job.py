"""`energy --job`, on a real Slurm with accounting, and as if it had none."""
import time
import unittest

from recorded import DEFAULTS, Series, write_recording
from rig import RigCase, wait_until


class Job(RigCase):
    node_count = 4
    accounting = True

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
        other, shared = self.submit("n2", "sleep 300"), self.submit("n[1-2]", "sleep 1")
        alone = self.submit("n3", "sleep 1")
        sacct = "sacct", "-nXPo", "state", "-j", f"{other},{shared},{alone}"
        wait_until(lambda: self.rig.run(*sacct).split() == ["RUNNING", "COMPLETED", "COMPLETED"],
                   "the short jobs end")
        self.assertEqual(self.energy(alone)["job"]["shared_with"], [])
        rack = self.answer("energy", "--job", alone, "--rack", "r", "--site", self.write(
            "s.json", {**site, "racks": [{"name": "r", "feeds": "pdu/[1-3]"}], "meters": "pdu"}))
        self.assertRegex(" ".join(rack["notes"]), "^The job gave only the window[^.]*.$")
        self.assertIn("still running", " ".join(self.energy(other)["warnings"]))
        self.rig.run("scancel", other)
        for source in "sacct", "squeue":
            answer = self.energy(shared)
            self.assertEqual(answer["job"], {"id": shared, "state": "COMPLETED", "nodes": "n[1-2]",
                                             "source": source, "shared_with": [other]})
            self.assertIn("shared its nodes", answer["warnings"][0])
            self.assertTrue(1 <= answer["duration_s"] < 60)
            self.assertAlmostEqual(answer["energy_kwh"] * 3.6e6, 300 * answer["duration_s"])
            self.wrap("sacct", "echo Slurm accounting storage is disabled >&2; exit 1")
        self.assertIn("does not know it", self.rackdyno("energy", "--job", 999, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
