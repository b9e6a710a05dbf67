"""Evidence and history from measured runs: four fake GPUs, over several campaigns."""
import unittest

from support import FAKE_NVML, Case, findings, scored

# Each GPU's score is the content of the file with its number.
COMMAND = "sleep $NAP; echo score: $(cat $RACKDYNO_PLAN_DIR/${RACKDYNO_TARGET: -1})"
POWER_CAP = "4"


class Measured(Case):
    def setUp(self):
        super().setUp()
        self.env.update(RACKDYNO_NVML=str(FAKE_NVML), NAP="0")
        self.write("sysroot/proc/sys/kernel/osrelease", "6.1.0\n")
        self.plan(scored("gemm", COMMAND, per="gpu"))

    def check(self, *scores, status=0, **env):
        for gpu, score in enumerate(scores):
            self.write(str(gpu), str(score))
        return self.answer("check", "plan.json", status=status, env=env)

    def brief(self, *args, status):
        return [
            (kind, target and target[-4:])
            for kind, _, target in findings(self.answer("analyze", *args, status=status))
        ]

    def test_a_slow_gpu_comes_with_its_power_its_throttling_and_its_limit(self):
        answer = self.check(
            100,
            101,
            80,
            99,
            status=1,
            NAP="1.2",
            FAKE_NVML_WATTS="297,297,250,297",
            FAKE_NVML_LIMIT_WATTS="300,300,250,300",
            FAKE_NVML_THROTTLE=f"0,0,{POWER_CAP},0",
        )
        (found,) = answer["findings"]
        self.rackdyno("archive")
        for found in (found, *self.answer("analyze", status=1)["findings"]):
            self.assertEqual(found["id"], answer["findings"][0]["id"])
            evidence = "\n".join(found["evidence"])
            self.assertRegex(evidence, r"power 2[45]\d.* W, its peers' (29|30)\d")
            self.assertIn("held down by sw_power_cap, unlike its peers'", evidence)
            self.assertIn("gpu.power_limit_w: 300 -> 250", evidence)
            self.assertIn("power_limit_w", found["likely_cause"])
        text = self.rackdyno("show", found["target"]).stdout
        for words in ("likely cause, not proven", "Latest runs", "kernel.release"):
            self.assertIn(words, text)
        self.assertEqual(
            self.answer("show", self.run_folder({"id": found["run"]}))["run"]["throttle_reasons"],
            "sw_power_cap",
        )

    def test_a_kernel_update_that_slows_all_is_one_finding_against_the_acceptance_run(self):
        first = self.check(100, 101, 99, 100)["campaign"]
        self.write("sysroot/proc/sys/kernel/osrelease", "6.8.0\n")
        self.check(96, 97, 95, 96.1)
        answer = self.answer("analyze", "--against", first[:-2], status=1)
        self.assertAlmostEqual(answer["groups"][0]["against"]["change_pct"], -4, delta=0.1)
        (found,) = answer["findings"]
        self.assertEqual((found["kind"], found["target"]), ("change", None))
        self.assertIn("kernel.release: 6.1.0 -> 6.8.0", "\n".join(found["evidence"]))
        self.rackdyno("ack", found["id"], "--until", "1d", "--reason", "known")
        self.assertEqual(self.brief("--against", "first", status=0), [])
        self.assertEqual(self.answer("analyze", "--campaign", "last")["groups"][0]["runs"], 4)

    def test_what_a_check_found_stands_until_a_later_one_overtakes_it(self):
        for _ in range(2):
            self.check(100, 101, 99, 100)
        answer = self.check(100, "none", 99, 80, status=1)
        self.assertEqual(self.brief(status=1), [("outlier", "gpu3"), ("failed", "gpu1")])
        self.rackdyno("ack", answer["findings"][1]["id"], "--until", "1d", "--reason", "known")
        self.assertEqual(len(self.check(100, "none", 99, 100)["acknowledged"]), 1)
        self.assertEqual(self.brief(status=0), [])
        self.assertFalse(self.answer("show", answer["findings"][0]["id"])["current"])

    def test_a_benchmark_that_shows_nothing_is_unjudged_by_both(self):
        self.plan({"name": "brief", "command": "true", "per": "gpu"})
        reason = self.answer("check", "plan.json")["runs"][0]["reason"]
        self.assertIn("too short", reason)
        self.assertEqual([(item["reason"], len(item["targets"]))
                          for item in self.answer("analyze")["unjudged"]], [(reason, 4)])

    def test_editing_a_benchmark_is_no_regression(self):
        self.check(100, 101, 70, 100, status=1)
        self.plan(scored("gemm", COMMAND + " # smaller", per="gpu"))
        self.check(50, 51, 50, 50)
        answer = self.answer("analyze")
        self.assertEqual(sorted(group["current"] for group in answer["groups"]), [False, True])
        self.assertEqual(answer["findings"], [])


if __name__ == "__main__":
    unittest.main()
