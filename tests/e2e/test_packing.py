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

    def test_one_packing_is_not_called_the_best(self):
        text = self.rackdyno("fit", self.write("t.csv", "jobs,time_s,power_w\n2,9,80\n")).stdout
        self.assertRegex(text, r"(?s)^The only packing: 2 jobs.*measure more packings.\n$")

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

    def test_options_name_columns_units_and_rows(self):
        path = self.write("t.csv", "box,app,n,width,wall,pdu\n"
                          "a,,0,0,,0.2\nb,,0,0,,0.1\na,sim,1,8,30,0.24\na,sim,4,8,40,0.36\n"
                          "a,sim,4,4,50,0.28\na,reco,4,8,10,0.3\nb,sim,4,8,10,0.3\n")
        options = (path, "--jobs-column=n", "--cores-column=width", "--time-column=wall",
                   "--time-unit=min", "--power-column=pdu", "--power-unit=kW", "--window=1h")
        answer = self.answer("fit", *options, "--where=box=a", "--where=app=sim", "--where=width=8")
        self.assertEqual((answer["idle_power_w"], answer["warnings"]), (200, []))
        self.assertEqual([round(point["window_power_w"], 2) for point in answer["points"]],
                         [220, 306.67])
        short = self.answer("fit", *options[:-1], "--window=1s", "--where=box=b")
        self.assertIn("no run fits", short["warnings"][0])
        self.assertIn("sim, reco", self.rackdyno("fit", *options, "--where=app=x", status=2).stderr)

    def test_a_mix_adds_up_each_workload_at_its_best_packing(self):
        options = (self.write("t.csv", "app,jobs,cores,time_s,power_w\nsim,1,8,1800,240\n"
                              "sim,4,8,2400,360\nreco,1,4,100,220\nreco,2,4,300,240\n"),
                   "--param-column=app", "--mix=app=sim:10")
        mix = self.answer("fit", *options, "--mix=app=reco:3")["mix"]
        self.assertEqual(mix["energy_j"], 27000 * 8 * 10 + 5500 * 4 * 3)
        self.assertEqual([part["energy_per_core_j"] for part in mix["parts"]], [27000, 5500])
        self.assertIn("The mix takes 610 Wh",
                      self.rackdyno("fit", *options, "--mix=app=reco,jobs=2:1").stdout)
        for bad in ("app=other:1", "app=reco"):
            self.assertIn(bad, self.rackdyno("fit", *options, "--mix", bad, status=2).stderr)

    def test_cores_can_still_be_a_parameter_or_a_filter_of_a_clock_sweep(self):
        path = self.write("t.csv", "jobs,clock_mhz,time_s,power_w\n"
                          "1,900,12,100\n1,1200,10,200\n2,900,13,150\n2,1200,11,250\n")
        for option in ("--where=jobs=1", "--param-column=jobs"):
            best = self.answer("fit", path, option)["best_efficiency"]
            self.assertEqual(best["setting"]["gpu-clock"], 900)
        self.rackdyno("fit", path, "--where=jobs=1", "--window=1h", status=2)


if __name__ == "__main__":
    unittest.main()
