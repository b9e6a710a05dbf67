"""govern simulate, on made traces and profiles and on the published measurements."""
import csv
import json
import random
import unittest

import llm_profiles
from support import SHARED_DATA, Case

LLM = SHARED_DATA / "llm"
HEADER = "arrival_s,prompt_tokens,output_tokens\n"
MODES = ["conservative", "standard", "predictive"]


def made_profile(phases=("idle", "decode", "prefill"), locks=(None, 1200, 1000, 800, 600)):
    """A card that follows other formulas than the simulator's."""
    points = []
    for lock in locks:
        share = (lock or 1400) / 1400
        loads = [("idle", None, None, 55 + 25 * share**2),
                 ("decode", 1, 80 * share**0.3, 120 + 120 * share**2.5),
                 ("decode", 32, 2200 * share**0.4, 130 + 150 * share**2.5),
                 ("prefill", 8, 12000 * share**0.95, 130 + 250 * share**2.5)]
        points += [{"phase": phase, "locked_mhz": lock, "clock_mhz": lock or 1400,
                    "concurrency": concurrency, "tokens_per_s": speed, "power_w": power}
                   for phase, concurrency, speed, power in loads if phase in phases]
    return {"card": "Made", "power_limit_w": 400, "clocks_mhz": list(range(600, 1401, 100)),
            "points": points}


class Simulate(Case):
    def setUp(self):
        super().setUp()
        draw = random.Random(7)
        arrivals = sorted(draw.uniform(0, 100) for _ in range(300))
        self.trace = self.write("trace.csv", HEADER + "".join(
            f"{at:.3f},{draw.randint(200, 2000)},{draw.randint(2, 60)}\n" for at in arrivals))

    def run_with(self, *args, **more):
        return self.rackdyno("govern", "simulate", *args, **more)

    def study(self, *args, trace=None):
        done = self.run_with("--trace", trace or self.trace, "--format", "json", *args)
        return json.loads(done.stdout)

    def check(self, profile):
        return json.loads(self.run_with("--check", "--profile", profile, "--format", "json").stdout)

    def test_every_policy_at_every_load(self):
        answer = self.study("--load", "40,80%", "--ttft", "500ms", "--tpot", "30ms")
        self.assertIs(answer["simulated"], True)
        self.assertEqual([(row["load_pct"], row["name"]) for row in answer["policies"]],
                         [(load, name) for load in (40, 80)
                          for name in ["default", "fixed", *MODES]])
        for row in answer["policies"]:
            for key in ("energy_j", "ttft_p99_s", "tpot_p50_s", "tpot_p99_s", "capacity_pct"):
                self.assertGreater(row[key], 0, (row["name"], key))
        default, fixed = answer["policies"][:2]
        self.assertAlmostEqual(fixed["saving_pct"],
                               100 * (1 - fixed["energy_j"] / default["energy_j"]))
        self.assertLess(fixed["capacity_pct"], 90)

    def test_the_search_finds_the_best_of_all_fixed_clocks(self):
        args = ("--load", 60, "--mode", "standard", "--ttft", "500ms", "--tpot", "30ms")
        clocks = self.study(*args, "--every-clock", "--quick")["fixed_clocks"]
        self.assertEqual([row["clock_mhz"] for row in clocks], list(range(345, 1981, 15)))
        best = min((row for row in clocks
                    if row["ttft_p99_s"] <= 0.5 and row["tpot_p99_s"] <= 0.03),
                   key=lambda row: row["energy_j"])
        self.assertEqual(self.study(*args)["policies"][1]["clock_mhz"], best["clock_mhz"])

    def test_capacity_of_evenly_spaced_prompts(self):
        """The server keeps up until they come as fast as it takes them."""
        even = self.write("even.csv", HEADER + "".join(f"{i},2048,1\n" for i in range(2000)))
        args = ("--quick", "--mode", "standard", "--ttft", "200ms")
        paced = self.study(*args, "--load", "100,103", trace=even)
        flat_out = self.study(*args, "--concurrency", 8, trace=even)["policies"][0]
        self.assertAlmostEqual(paced["capacity_per_s"] * 2049 / flat_out["tokens_per_s"], 1,
                               delta=0.01)
        self.assertAlmostEqual(paced["trace_load_pct"] * paced["capacity_per_s"], 100, delta=0.1)
        self.assertEqual([row["within_limits"] for row in paced["policies"][::2]], [True, False])
        self.assertIsNone(flat_out["tpot_p50_s"])

    def test_the_seed_alone_decides(self):
        first, again, other = (self.study("--quick", "--load", 30, "--seed", seed)["policies"]
                               for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertEqual(first[0], other[0])
        self.assertNotEqual(first[1:], other[1:])

    def test_parts_and_kinds_of_traffic(self):
        trace = self.write("four.csv", HEADER + "0,1000,10\n1,2000,20\n2,4000,40\n10,8000,80\n")

        def tokens(*args):
            row = self.study("--quick", *args, trace=trace)["policies"][0]
            return round(row["tokens_per_s"] * row["energy_j"] / row["mean_power_w"])

        self.assertEqual(tokens("--concurrency", 2, "--part", "first-half"), 7070)
        self.assertEqual(tokens("--concurrency", 2, "--part", "second-half"), 8080)
        self.assertEqual(tokens("--concurrency", 2, "--requests", 2), 3030)
        self.assertEqual(tokens("--traffic", "prefill-only"), 15004)
        self.assertEqual(tokens("--traffic", "single-stream"), 154)

    def test_a_lower_power_limit_costs_throughput(self):
        free, capped = (self.study("--quick", "--traffic", "prefill-only", *more)["policies"][0]
                        for more in ((), ("--power-limit", 400)))
        self.assertAlmostEqual(free["mean_power_w"], 700, delta=3)
        self.assertAlmostEqual(capped["mean_power_w"], 400, delta=3)
        self.assertLess(capped["tokens_per_s"], 0.8 * free["tokens_per_s"])

    def test_text_and_csv_say_that_they_are_simulated(self):
        args = ("--trace", self.trace, "--quick", "--load", 60, "--profile", "h100-pcie")
        done = self.run_with(*args)
        self.assertRegex(done.stdout,
                         r"(?s)^Simulated: 300 requests.*At 60 % of capacity.*predictive")
        self.assertIn("measured only in decode", done.stderr)
        self.assertIn("few for a 99th percentile", done.stderr)
        rows = list(csv.DictReader(self.run_with(*args, "--format", "csv").stdout.splitlines()))
        self.assertEqual([(row["name"], row["clock_mhz"], row["simulated"]) for row in rows],
                         [(name, "", "true") for name in ["default", *MODES]])

    def test_a_profile_of_the_users_is_reproduced(self):
        profile = self.write("made.json", made_profile())
        replies = self.write("replies.csv", HEADER + "0,1,450\n")
        answer = self.study("--profile", profile, "--traffic", "single-stream", trace=replies)
        self.assertFalse(answer["gpm"])
        self.assertNotIn("poorly", " ".join(answer["notes"]))
        for row in answer["fixed_clocks"]:
            share = row["clock_mhz"] / 1400
            self.assertAlmostEqual(row["tokens_per_s"] / (80 * share**0.3), 1, delta=0.03)
            self.assertAlmostEqual(row["mean_power_w"] / (120 + 120 * share**2.5), 1, delta=0.05)
        self.assertEqual(len(answer["fixed_clocks"]), 9)

    def test_a_point_left_out_does_not_reach_the_fit(self):
        profile = made_profile()
        before = self.check(self.write("made.json", profile))["rows"]
        for point in profile["points"]:
            if point["locked_mhz"] == 800 and point["tokens_per_s"]:
                point["tokens_per_s"] /= 2
        path = self.write("halved.json", profile)
        self.assertEqual({row["locked_mhz"] for row in before}, {800, 1000})
        for old, new in zip(before, self.check(path)["rows"]):
            self.assertEqual(new["far_off"], new["locked_mhz"] == 800)
            if new["far_off"]:
                self.assertAlmostEqual(100 + new["throughput_error_pct"],
                                       2 * (100 + old["throughput_error_pct"]))
        self.assertRegex(self.run_with("--check", "--profile", path).stdout,
                         r"(?s)Off by more than 10 %.*prefill +800")

    def test_a_poor_or_thin_profile_is_pointed_out(self):
        profile = made_profile(phases=("decode", "prefill"))
        for point in profile["points"][::2]:
            point["power_w"] /= 2
        path = self.write("poor.json", profile)
        notes = " ".join(self.study("--profile", path, "--quick", "--load", 60)["notes"])
        for words in ("fits this profile poorly", "idle power is estimated", "--kv-tokens"):
            self.assertIn(words, notes)

    def test_bad_input_names_cause_and_remedy(self):
        trace = ("--trace", self.trace)
        thin = self.write("thin.json", made_profile(locks=(None, 800)))
        decode = self.write("decode.json", made_profile(phases=("decode",)))
        stray = self.write("stray.csv", self.trace.read_text() + "9000000,5,5\n")
        once = self.write("once.csv", HEADER + "5,1,1\n5,2,2\n")
        profile = made_profile()
        for point in profile["points"]:
            point["tokens_per_s"] = point["tokens_per_s"] and point["tokens_per_s"] / 1e5
        slow = self.write("slow.json", profile)
        for args, cause, remedy in [
            ((), "needs --trace", "arrival_s"),
            ((*trace, "--load", "0.6"), "not a percentage", "--load 60"),
            ((*trace, "--load", "30,,60"), "not a percentage", "--load 60"),
            ((*trace, "--mode", "eager"), "no mode 'eager'", "predictive"),
            ((*trace, "--profile", "a100"), "neither built in nor a file", "h100-sxm"),
            ((*trace, "--profile", thin), "at 2 of the 3 clocks", "characterise"),
            ((*trace, "--profile", decode), "no measurement of prefill", "single-stream"),
            ((*trace, "--load", 60, "--concurrency", 4), "paces the arrivals", "leave out"),
            ((*trace, "--tpot", "2ms"), "one request at a time", "raise --ttft or --tpot"),
            (("--trace", stray, "--ttft", "500ms"), "bursts miss the limits", "stray"),
            ((*trace, "--profile", slow, "--concurrency", 1), "days", "tokens/s"),
            ((*trace, "--requests", 3), "too few", "longer trace"),
            ((*trace, "--kv-tokens", 500), "does not fit", "--kv-tokens"),
            ((*trace, "--power-limit", 50), "when idle", "--power-limit"),
            (("--trace", once), "same moment", "--concurrency"),
            ((*trace, "--part", "second-half", "--requests", 1), "same moment", "more of the"),
            (("--check",), "holds no measurements", "characterise"),
        ]:
            with self.subTest(args=args):
                done = self.run_with(*args, status=2)
                self.assertEqual(done.stdout, "")
                self.assertRegex(done.stderr, f"(?s){cause}.*hint: .*{remedy}")

    @unittest.skipUnless(LLM.is_dir(), "needs ../shared/data/llm")
    def test_built_in_profiles_are_the_fit_of_the_published_measurements(self):
        replies = self.write("replies.csv", HEADER + "0,1,40\n" * 64)
        prompts = self.write("prompts.csv", HEADER + "0,3000,1\n" * 4)
        for name in llm_profiles.PROFILES:
            with self.subTest(profile=name):
                path = llm_profiles.write(name, LLM, self.folder)
                check = self.check(path)
                self.assertLessEqual(check["median_throughput_error_pct"], 3)
                self.assertLessEqual(check["median_power_error_pct"], 5)
                loads = [(replies, "--traffic", "single-stream", "--requests", 1)]
                if name != "h100-pcie":
                    loads += [(replies, "--concurrency", 64), (prompts, "--concurrency", 1)]
                for trace, *args in loads:
                    built_in, fitted = (
                        self.study("--profile", profile, "--quick", "--every-clock", *args,
                                   "--mode", "standard", trace=trace)["fixed_clocks"]
                        for profile in (name, path))
                    self.assertEqual(len(built_in), len(fitted))
                    for ours, theirs in zip(built_in, fitted):
                        for key in ("clock_mhz", "energy_j", "tokens_per_s"):
                            self.assertAlmostEqual(ours[key] / theirs[key], 1, delta=0.005)
