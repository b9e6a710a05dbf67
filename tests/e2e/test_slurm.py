"""`check` on real Slurm daemons without accounting: placement and verdicts."""
import json
import sqlite3
import unittest

from rig import RigCase, wait_until
from support import by_target, findings, scored, values

NODES = [f"n{i}" for i in range(1, 9)]
GPUS = [f"n{node}/gpu{k}" for node in (7, 8) for k in range(4)]
# Each prints a number that only the right target could know.
NODE_SCORE = 'echo "score: 100${SLURMD_NODENAME#n}"'
PAIR_SCORE = "echo score: 1000$(srun printenv SLURMD_NODENAME | sort | tr -d 'n\\n')"
GPU_SCORE = "echo score: 1000$(echo $CUDA_VISIBLE_DEVICES | tr -dc 0-9)"


class Placement(RigCase):
    conf = "\n".join(
        [
            "PartitionName=all Nodes=n[1-8]",
            "PartitionName=off Nodes=n[1-2] State=DOWN",
            "PartitionName=short Nodes=n[1-2] MaxTime=2",
            "PartitionName=secret Nodes=n3 Hidden=YES",
        ]
    )

    def dry_targets(self, *args):
        answer = self.answer("check", "plan.json", "--dry-run", *args)
        return sorted(target for job in answer["jobs"] for target in job["targets"])

    def test_every_node_pair_and_gpu_has_one_result_under_its_own_name(self):
        self.env["FAKE_NVML_REVERSED"] = "1"
        self.env["FAKE_NVML_WATTS"] = "100,200,300,400"
        self.plan(
            scored("node", NODE_SCORE),
            scored("pair", PAIR_SCORE, per="pair"),
            scored("gpu", GPU_SCORE + "; sleep 1.2", per="gpu"),
            partitions=["cpu", "gpu"],
        )
        answer = self.answer("check", "plan.json")
        self.assertEqual(values(answer, "node"), {node: 1000 + int(node[1]) for node in NODES})
        self.assertEqual(
            values(answer, "pair"),
            {"n1+n2": 100012, "n3+n4": 100034, "n5+n6": 100056, "n7+n8": 100078},
        )
        self.assertEqual(
            values(answer, "gpu"), {gpu: 100000 + int(gpu[1] + gpu[-1]) for gpu in GPUS}
        )
        self.assertEqual((answer["findings"], answer["cluster"]), ([], "rig"))
        for target, run in by_target(answer, "gpu").items():
            self.assertEqual(run["part_uuid"], f"GPU-{target[:2]}-{target[-1]}")
            self.assertAlmostEqual(
                run["mean_power_w"] / (100 * (int(target[-1]) + 1)), 1, delta=0.1
            )
            self.assertEqual((run["clock_mhz"], run["temp_c"]), (1410, 60))
            self.assertTrue((self.run_folder(run) / "trace.csv").stat().st_size)
        self.assertEqual(
            self.rows(
                "SELECT per, count(*), count(DISTINCT job_id) FROM runs "
                "GROUP BY per ORDER BY per"
            ),
            [("gpu", 8, 2), ("node", 8, 8), ("pair", 4, 4)],
        )
        self.assertEqual(self.rows("SELECT count(DISTINCT job_id) FROM runs"), [(12,)])
        with sqlite3.connect(self.folder / "rackdyno-data" / "scheduler.db") as db:
            self.assertEqual(
                db.execute("SELECT state, count(*) FROM jobs GROUP BY 1").fetchall(), [("done", 12)]
            )

    def test_the_gpus_of_a_node_run_at_once(self):
        meet = (
            "touch $RACKDYNO_PLAN_DIR/$CUDA_VISIBLE_DEVICES; "
            "until [ $(ls $RACKDYNO_PLAN_DIR | grep -c ^GPU-) = 4 ]; do sleep 0.1; done; "
            "echo score: 1"
        )
        self.plan(scored("meet", meet, per="gpu", time_limit="30s"), nodes="n7")
        self.assertEqual(list(values(self.answer("check", "plan.json"), "meet").values()), [1] * 4)

    def test_a_gpu_run_keeps_its_gpu_through_srun(self):
        self.plan(scored("step", "srun bash -c '" + GPU_SCORE + "'", per="gpu"), nodes="n7")
        self.assertEqual(
            values(self.answer("check", "plan.json"), "step"),
            {f"n7/gpu{k}": 100070 + k for k in range(4)},
        )

    def test_a_pair_is_metered_on_both_nodes(self):
        self.plan(scored("pair", "sleep 1.2; echo score: 1", per="pair"), partitions=["gpu"])
        run = by_target(self.answer("check", "plan.json"), "pair")["n7+n8"]
        self.assertAlmostEqual(run["mean_power_w"], 2 * 4 * 250, delta=200)
        self.assertEqual(sorted(self.result(run)["hardware"]["nodes"]), ["n7", "n8"])
        self.assertTrue((self.run_folder(run) / "trace-n8.csv").exists())

    def test_a_node_made_slow_is_the_only_outlier(self):
        healthy = "n1) s=97.6;; n2) s=102.4;; n3) s=100;; n5) s=101;; n6) s=99;; *) s=100.5;;"
        command = f'case $SLURMD_NODENAME in n4) s=80;; {healthy} esac; echo "score: $s"'
        self.plan(scored("speed", command))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(findings(answer), [("outlier", "speed", "n4")])
        self.assertAlmostEqual(answer["findings"][0]["deviation_pct"], -19.6, delta=0.1)
        verdicts = {target: run["verdict"] for target, run in by_target(answer, "speed").items()}
        # The two GPU nodes are a kind of their own, too few to be judged.
        self.assertEqual(
            verdicts,
            {
                **dict.fromkeys(NODES, "healthy"),
                "n4": "suspect",
                "n7": "unjudged",
                "n8": "unjudged",
            },
        )
        text = self.rackdyno("check", "plan.json", "--fail-on", "failed").stdout
        self.assertIn("outlier: n4 in speed: score is 19.6 % worse", text)
        again = self.answer("check", "plan.json", status=1)
        self.assertEqual(again["findings"][0]["id"], answer["findings"][0]["id"])

    def test_a_node_that_has_lost_memory_is_held_against_its_kin(self):
        for node in NODES[:4]:
            self.write(f"{node}/proc/cpuinfo", "processor\t: 0\nmodel name\t: Test CPU\n")
            self.write(f"{node}/proc/meminfo", f"MemTotal: {190 if node == 'n3' else 260}000000 kB")
        self.wrap(
            "sbatch",
            "for a; do [[ $a != --nodelist=* ]] || node=${a#*=}; done\n"
            'RACKDYNO_SYSROOT=$PWD/$node exec $real "$@"',
        )
        command = "[ $SLURMD_NODENAME = n3 ] && echo score: 75 || echo score: 100"
        self.plan(scored("memory", command), nodes="n[1-4]")
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(findings(answer), [("outlier", "memory", "n3")])
        self.assertRegex(answer["findings"][0]["evidence"][1], "192 GiB; its peers have .*256 GiB")

    def test_a_loose_limit_or_a_good_median_makes_no_bad_run_healthy(self):
        near = "case $SLURMD_NODENAME in n1) s=100;; n2) s=101.5;; *) s=90;; esac; echo score: $s"
        stray = "[[ $RACKDYNO_RUN = */n2/1.2.1 ]] && echo score: 10 || echo score: 100"
        self.plan(scored("near", near, expect={"min": 1}), scored("stray", stray), nodes="n[1-3]")
        answer = self.answer("check", "plan.json", "--repeat", "3")
        self.assertEqual(
            [
                (run["benchmark"], run["target"], run["repeat"])
                for run in answer["runs"]
                if run["verdict"] != "healthy"
            ],
            [("near", "n3", 1), ("near", "n3", 2), ("near", "n3", 3), ("stray", "n2", 2)],
        )

    def test_set_up_neither_moves_a_gpu_run_nor_staggers_its_start(self):
        setup = ["sleep ${RACKDYNO_TARGET: -1}", "export CUDA_VISIBLE_DEVICES=0", "echo score: 7"]
        self.plan(
            scored("gpu", GPU_SCORE, per="gpu", setup=setup),
            scored("mute", "true", setup="echo score: 7"),
            nodes="n7",
        )
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(values(answer, "gpu"), {f"n7/gpu{k}": 100070 + k for k in range(4)})
        self.assertEqual(values(answer, "mute"), {"n7": "failed"})
        ((apart_s,),) = self.rows("SELECT epoch(max(time) - min(time)) FROM runs WHERE per = 'gpu'")
        self.assertLess(apart_s, 2)

    def test_a_slow_gpu_comes_with_its_power(self):
        self.env["FAKE_NVML_WATTS"] = "300,300,200,300"
        command = "sleep 1.2; [ $RACKDYNO_TARGET = n8/gpu2 ] && echo score: 80 || echo score: 100"
        self.plan(scored("gemm", command, per="gpu"))
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(findings(answer), [("outlier", "gemm", "n8/gpu2")])
        self.assertRegex(
            "\n".join(answer["findings"][0]["evidence"]),
            r"power (19|20)\d.* W, its peers' (29|30)\d",
        )

    def test_a_drained_node_is_untested_and_holds_nothing_up(self):
        self.drain("n3", "bad DIMM | ticket 7")
        self.plan(
            scored("node", NODE_SCORE), scored("pair", PAIR_SCORE, per="pair"), partitions=["cpu"]
        )
        answer = self.answer("check", "plan.json")
        self.assertEqual(findings(answer), [("untested", "node", "n3"), ("untested", "pair", "n3")])
        run = by_target(answer, "node")["n3"]
        self.assertEqual(
            (run["status"], run["verdict"], run["metrics"]), ("untested", "untested", [])
        )
        self.assertIn("drained (bad DIMM | ticket 7)", run["reason"])
        # Five nodes are left, and the odd one is still covered.
        self.assertEqual(sorted(values(answer, "pair")), ["n1+n2", "n3", "n4+n5", "n5+n6"])
        self.assertNotIn("PENDING", self.queued("%T"))
        self.rackdyno(
            "check",
            "plan.json",
            "--nodes",
            "n[2-3]",
            "--benchmark",
            "node",
            "--fail-on",
            "untested",
            status=1,
        )

    def test_a_crash_and_a_hang_each_cost_only_their_own_run(self):
        self.plan(
            scored(
                "crash",
                "[ $SLURMD_NODENAME != n2 ] || { echo oh no; kill -SEGV $$; }; " "echo score: 1",
            ),
            scored(
                "hang",
                "[ $SLURMD_NODENAME != n3 ] || srun sleep 600; echo score: 1",
                time_limit="4s",
            ),
            scored("after", "srun echo score: 1"),
            nodes="n[1-4]",
        )
        answer = self.answer("check", "plan.json", status=1)
        self.assertEqual(
            sorted(findings(answer)), [("failed", "crash", "n2"), ("failed", "hang", "n3")]
        )
        self.assertEqual(values(answer, "crash"), {"n1": 1, "n2": "failed", "n3": 1, "n4": 1})
        self.assertEqual(values(answer, "hang"), {"n1": 1, "n2": 1, "n3": "timeout", "n4": 1})
        self.assertEqual(values(answer, "after"), dict.fromkeys(NODES[:4], 1))
        crash = by_target(answer, "crash")["n2"]
        self.assertIn("signal 11", crash["reason"])
        self.assertIn("oh no", crash["output_tail"])

    def test_each_benchmark_gets_its_own_tasks_in_the_shared_allocation(self):
        count = "echo score: $(srun printenv SLURMD_NODENAME | wc -l)"
        cpus = "echo score: $(srun printenv SLURM_CPUS_PER_TASK | head -1)$OMP_NUM_THREADS"
        self.plan(
            scored("one", count),
            scored("four", count, tasks=4),
            scored("wide", cpus, tasks=2, cpus_per_task=3),
            scored("both", count, tasks=3, per="pair"),
            nodes="n[1-2]",
        )
        answer = self.answer("check", "plan.json")
        self.assertEqual(
            [set(values(answer, name).values()) for name in ("one", "four", "wide", "both")],
            [{1}, {4}, {33}, {6}],
        )

    def test_probes_run_on_the_nodes(self):
        self.plan(
            {"probe": "triad", "duration": "50ms", "options": {"size": "4MiB", "threads": 1}},
            nodes="n[1-2]",
        )
        for run in by_target(self.answer("check", "plan.json"), "triad").values():
            self.assertEqual(
                (run["metrics"][0]["unit"], self.result(run)["details"]["threads"]), ("GB/s", 1)
            )

    def test_labels_reach_the_store(self):
        node = scored("node", NODE_SCORE)
        racks = {"r1": "n[1-4]", "r2": ["n5", "n9"]}
        self.plan(node, nodes="n[1,7]", partitions=["cpu", "gpu"], labels={"rack": racks})
        self.assertIn("the labels name n9,", self.rackdyno("check", "plan.json").stderr)
        self.assertEqual(
            self.rows("SELECT target, key, value FROM labels ORDER BY ALL"),
            [("n1", "partition", "cpu"), ("n1", "rack", "r1"), ("n7", "partition", "gpu")],
        )
        for labels, words in (
            ({"rack": {"a": "n[1-2]", "b": "n2"}}, "labels.rack.b: n2 is already in 'a'"),
            ({"rack": "n1"}, "labels.rack: must be an object"),
            ({"rack": {"a": "n[1"}}, "labels.rack.a: "),
            ({"partition": {"a": "n1"}}, "labels.partition: is set for every node"),
        ):
            self.plan(node, labels=labels)
            self.assertIn(words, self.rackdyno("check", "plan.json", status=2).stderr)

    def test_selections(self):
        for node in ("n2", "n7"):
            self.rig.run("scontrol", "update", f"nodename={node}", "availablefeatures=ib,big")
        self.plan(scored("node", NODE_SCORE))
        self.assertEqual(self.dry_targets(), NODES)
        self.assertEqual(self.dry_targets("--partition", "gpu"), ["n7", "n8"])
        self.assertEqual(self.dry_targets("--partition", "secret"), ["n3"])
        self.assertEqual(
            self.dry_targets("--nodes", "n[1-3,8]", "--exclude", "n2"), ["n1", "n3", "n8"]
        )
        self.assertEqual(self.dry_targets("--feature", "ib,big"), ["n2", "n7"])
        self.assertEqual(self.dry_targets("--partition", "off"), [])
        samples = [self.dry_targets("--sample", "3", "--seed", seed) for seed in (1, 1, 2, 3, 4)]
        self.assertEqual([len(sample) for sample in samples], [3] * 5)
        self.assertEqual(samples[0], samples[1])
        self.assertGreater(len({tuple(sample) for sample in samples}), 1)
        self.assertEqual(len(self.dry_targets("--sample", "50%")), 4)
        for option, word, hint in (
            ("--partition", "cpus", "did you mean 'cpu'"),
            ("--nodes", "n9", "n[1-8]"),
            ("--exclude", "m1", "n[1-8]"),
            ("--feature", "bigg", "did you mean 'big'"),
            ("--reservation", "none", "unknown reservation"),
        ):
            self.assertIn(hint, self.rackdyno("check", "plan.json", option, word, status=2).stderr)
        self.assertFalse((self.folder / "rackdyno-data").exists())
        self.assertEqual(self.queued(), [])

    def test_a_reservation_opens_its_nodes(self):
        self.rig.run(
            "scontrol",
            "create",
            "reservation",
            "reservationname=fix",
            "starttime=now",
            "duration=60",
            "nodes=n[5-6]",
            "flags=maint",
            "users=" + self.user(),
        )
        self.addCleanup(wait_until, lambda: "maint" not in self.rig.run("sinfo"), "it is over")
        self.addCleanup(self.rig.run, "scontrol", "delete", "reservationname=fix")
        self.addCleanup(self.empty_queue)
        wait_until(lambda: "maint" in self.rig.run("sinfo", "-hn", "n5"), "the reservation is on")
        self.plan(scored("node", NODE_SCORE))
        answer = self.answer("check", "plan.json", "--nodes", "n5")
        self.assertIn("--reservation", by_target(answer, "node")["n5"]["reason"])
        answer = self.answer("check", "plan.json", "--reservation", "fix")
        self.assertEqual(values(answer, "node"), {"n5": 1005, "n6": 1006})

    def user(self):
        return self.rig.run("id", "-un").strip()

    def test_a_dry_run_gives_jobs_and_node_hours(self):
        self.plan(
            scored("node", "true", time_limit="28m"),
            scored("pair", "true", per="pair", time_limit="58m"),
            partitions=["gpu"],
        )
        answer = self.answer("check", "plan.json", "--dry-run")
        self.assertEqual(
            [(job["nodes"], job["time_limit_s"]) for job in answer["jobs"]],
            [(["n7"], 1800), (["n8"], 1800), (["n7", "n8"], 3600)],
        )
        self.assertEqual(answer["node_hours"], 3)
        self.assertLessEqual(
            {"--exclusive", "--gres=gpu:4", "--partition=gpu", "--time=30"},
            set(answer["jobs"][0]["command"]),
        )
        self.assertIn(
            "3 jobs with 3 runs: at most 3 node-hours",
            self.rackdyno("check", "plan.json", "--dry-run").stdout,
        )

    def test_a_job_fits_its_partitions_time_limit(self):
        self.plan(scored("node", NODE_SCORE, time_limit="1h"), partitions=["short"])
        self.assertEqual(
            values(self.answer("check", "plan.json"), "node"), {"n1": 1001, "n2": 1002}
        )

    def test_a_benchmark_for_an_unknown_partition_is_skipped(self):
        self.plan(
            scored("lost", "true", partitions=["gpus"]), scored("node", NODE_SCORE), nodes="n1"
        )
        answer = self.answer("check", "plan.json", status=2)
        self.assertEqual(values(answer, "node"), {"n1": 1001})
        self.assertIn("benchmarks[0]: unknown partition 'gpus'", answer["skipped"][0]["reason"])

    def test_init_writes_a_plan_that_works(self):
        self.rackdyno("init")
        plan = json.loads((self.folder / "plan.json").read_text())
        self.assertEqual(
            (plan["cluster"], plan["scheduler"], plan["partitions"][0]), ("rig", "slurm", "cpu")
        )
        self.assertEqual({*NODES, *GPUS, "n1+n2"} - set(self.dry_targets()), set())
        for benchmark in plan["benchmarks"]:
            benchmark["duration"] = "20ms"
            if benchmark["probe"] == "disk":
                benchmark["options"] = {"size": "16MiB"}
        self.write("plan.json", plan)
        answer = self.answer("check", "plan.json", "--nodes", "n1")
        done = {run["benchmark"] for run in answer["runs"] if run["status"] == "ok"}
        self.assertLessEqual({"cpu", "memory"}, done)
        self.assertIn("--force", self.rackdyno("init", status=2).stderr)

    def test_the_users_slurm_variables_and_an_odd_workspace_do_no_harm(self):
        self.env.update(
            SBATCH_WAIT="1",
            SBATCH_ARRAY_INX="1-3",
            SINFO_PARTITION="gpu",
            SQUEUE_STATES="failed",
            SLURM_JOB_ID="77",
            SLURM_NTASKS="9",
        )
        self.plan(scored("node", "srun " + NODE_SCORE), nodes="n1")
        workspace = 'it\'s 100% "odd" $(touch pwned) é\\'
        self.assertEqual(
            values(self.answer("check", "plan.json", "--dir", workspace), "node"), {"n1": 1001}
        )
        self.assertEqual(list(self.folder.rglob("pwned")), [])


if __name__ == "__main__":
    unittest.main()
