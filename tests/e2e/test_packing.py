"""How the answer about packings is printed. Its figures are checked in the unit tests."""
import csv
import io
import unittest

from support import Case

TABLE = "jobs,cores,pinning,elapsed_s,power_w\n0,0,,,200\n" + "".join(
    f"{jobs},8,{pinning},{time_s + noise},{power_w}\n"
    for jobs, pinning, time_s, power_w in (
        (1, "compact", 3000, 240), (2, "compact", 3200, 280), (2, "spread", 3000, 280),
        (4, "spread", 3600, 360))
    for noise in (-10, 0, 10))


class Packing(Case):
    def test_the_text_leads_with_the_answer_and_ends_with_its_command(self):
        lines = self.rackdyno("fit", self.write("t.csv", TABLE)).stdout.splitlines()
        self.assertEqual(lines[0],
                         "Best packing: 4 jobs × 8 cores, pinning spread, at 90 Wh a job (node)")
        self.assertIn("  Power = 200 W idle + 5 W × cores × jobs (RMSE 0.0 %)", lines)
        self.assertRegex(lines[-3], r"pinning spread, against compact: energy -6\.[23] ± ")
        self.assertRegex(lines[-1], r"srun .*--ntasks=4 --cpus-per-task=8 .*block:cyclic COMMAND$")

    def test_the_csv_can_be_fitted_again(self):
        text = self.rackdyno("fit", self.write("t.csv", TABLE), "--format=csv").stdout
        rows = list(csv.DictReader(io.StringIO(text)))
        self.assertEqual([float(row["active_power_w"]) for row in rows], [40, 80, 80, 160])
        again = self.answer("fit", self.write("again.csv", text))
        self.assertEqual((again["warnings"], again["idle_power_w"]), ([], 200))
        self.assertEqual([point["energy_j"] for point in again["points"]],
                         [float(row["energy_j"]) for row in rows])

    def test_a_fleet_gets_a_line_for_each_node(self):
        table = "node,jobs,time_s,power_w\n" + "".join(
            f"n{node},1,3600,100\nn{node},2,3600,{150 + 20 * node}\n" for node in range(1, 5))
        text = self.rackdyno("fit", self.write("t.csv", table)).stdout
        self.assertRegex(text, r"n1 +2 jobs +node +85 ")
        self.assertRegex(text, r"n4 +1 job +node +100 ")
        self.assertEqual(text.count("srun"), 2)


if __name__ == "__main__":
    unittest.main()
