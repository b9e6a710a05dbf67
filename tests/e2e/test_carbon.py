"""carbon start, carbon replace and project."""
import csv
import subprocess
import time
import unittest

from support import Case

HOURS = "time,intensity\n" + "".join(
    f"2031-07-01 0{hour}:00,{value}\n" for hour, value in enumerate((400, 200, 100, 300, 50)))


def grid(values, first_s):
    def stamp(slot):
        return time.strftime("%Y-%m-%dT%H:%MZ", time.gmtime(first_s + 1800 * slot))
    return {"data": [{"from": stamp(i), "to": stamp(i + 1),
                      "intensity": {"forecast": value, "actual": None}}
                     for i, value in enumerate(values)]}


class Carbon(Case):
    def test_the_start_and_the_line_that_applies_it(self):
        line = ("start", "--forecast", self.write("f.csv", HOURS), "--duration", "90m",
                "--from", "2031-07-01", "--by", "2031-07-01 04:00", "--timezone", "+02:00")
        answer = self.answer("carbon", *line, "--power-w", "2kW", "--pue", "1.5")
        self.assertEqual(answer["best"]["start"], "2031-06-30T23:30:00.000Z")
        self.assertAlmostEqual(answer["best"]["carbon_kg"], 3 * (0.1 + 0.1))
        self.assertAlmostEqual(answer["earliest"]["carbon_kg"], 3 * (0.4 + 0.1))
        self.assertAlmostEqual(answer["saving_pct"], 60)
        text = self.rackdyno("carbon", *line).stdout
        self.assertRegex(text, r"\n  best +2031-06-30T23:30\S+ +2031-07-01T01:00\S+ +133.3 +-\n")
        last = text.splitlines()[-1]
        self.assertEqual(last.strip(), answer["command"])
        words = subprocess.run(["sh", "-c", f"echo {last}"], env={**self.env, "TZ": "XYZ-3"},
                               capture_output=True, text=True, check=True).stdout
        self.assertEqual(words, "sbatch --begin=2031-07-01T02:30:00\n")

    def test_a_start_is_held_against_now(self):
        path = self.write("f.json", grid([100, 100, 100, 200, 300], time.time() // 1800 * 1800))
        answer = self.answer("carbon", "start", "--forecast", path, "--duration", "1h")
        self.assertEqual((answer["command"], answer["saving_pct"], answer["saving_kg"]),
                         ("sbatch --begin=now", 0, None))

    def test_questions_with_no_answer(self):
        old = self.write("old.json", grid([100, 200], 1_600_000_200))
        for args, words in (
            (["--forecast", old], "get a newer forecast"),
            (["--forecast", "200"], "all starts are alike"),
            (["--forecast", old, "--by", "5m"], "cannot end by"),
            (["--forecast", old, "--by", "1600000300"], "cannot end by 2020-09-13T12:31:40"),
            (["--forecast", old, "--by", "13.9.2020"], "cannot end by 2020-09-14T00:00:00"),
            (["--forecast", old, "--by", "soon"], "from now"),
            (["--forecast", old, "--power-w", "1,5"], "no positive number of W"),
            ([], "needs --forecast"),
        ):
            done = self.rackdyno("carbon", "start", "--duration", "10m", *args, status=2)
            self.assertIn(words, done.stderr)

    def test_keep_or_replace(self):
        line = ("replace", "--old-job-kwh", "130Wh", "--new-job-kwh", "0.09", "--pue", "1.25",
                "--embodied-kg", "1050", "--carbon", self.write("f.csv", HOURS))
        answer = self.answer("carbon", *line, "--jobs-per-day", "100")
        self.assertEqual((answer["verdict"], round(answer["break_even_days"])), ("replace", 1000))
        text = self.rackdyno("carbon", *line, "--jobs-per-day", "100", "--years", "2").stdout
        self.assertRegex(text, r"^Keep it: .* after 100000 jobs, in 2.738 years")

    def test_a_projection_says_that_it_is_an_estimate(self):
        rates = ("--pue", "1.31", "--price", "250/MWh", "--carbon", "200")
        answer = self.answer("project", "--servers", "10", "--power-w", "500", *rates)
        self.assertTrue(answer["estimated"])
        self.assertAlmostEqual(answer["energy_kwh"], 43800)
        self.assertAlmostEqual(answer["cost"], 43800 * 1.31 * 0.25)
        self.assertAlmostEqual(answer["carbon_kg"], 43800 * 1.31 * 0.2)
        path = self.write("fleet.csv", "rack,servers,energy_kwh\na,2,6\nb,1,9\na,1,3\n")
        text = self.rackdyno("project", path, "--duration", "1d", *rates).stdout
        self.assertRegex(text, r"^An estimate for 4 servers that draw 1 kW for 1 day")
        table = self.rackdyno("project", path, "--duration", "1d", "--format", "csv").stdout
        self.assertEqual([(row["rack"], float(row["energy_kwh"]), row["cost"])
                          for row in csv.DictReader(table.splitlines())],
                         [("a", 15, ""), ("b", 9, "")])


if __name__ == "__main__":
    unittest.main()
