"""`daemon`: schedules, reloads, restarts, and what packaging/ gives for it."""
import json
import os
import re
import shutil
import signal
import subprocess
import unittest

from rig import RigCase, wait_until
from support import RACKDYNO, ROOT, Case, scored

YEARLY = "0 0 1 1 *"


class Daemon:
    """A daemon in the background, with its log in a file."""

    def __init__(self, case, *plans):
        self.log = case.write("daemon.log", "")
        with self.log.open("w") as log, (case.folder / "daemon.err").open("a") as errors:
            self.process = subprocess.Popen([RACKDYNO, "daemon", *plans, "--format", "json"],
                                            cwd=case.folder, env=case.env, stdout=log,
                                            stderr=errors)
        case.addCleanup(self.stop)

    def events(self, *kinds):
        events = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [event for event in events if event["event"] in kinds]

    def wait(self, kind, count=1):
        try:
            wait_until(lambda: len(self.events(kind)) >= count, f"{count} times '{kind}'")
        except AssertionError as error:
            errors = self.log.with_suffix(".err").read_text()
            raise AssertionError(f"{error}\n{self.log.read_text()}\n{errors}") from None
        return self.events(kind)[count - 1]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def backdate(case):
    """As if no daemon had run for years."""
    path, = case.folder.glob("rackdyno-data/daemon/*.state.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "due": "2001-01-01T00:00:00Z"}))


def once(case, status=0):
    done = case.rackdyno("daemon", "--once", "plan.json", "--format", "json", status=status)
    return [json.loads(line) for line in done.stdout.splitlines()]


def kinds(events):
    return [event["event"] for event in events]


def gated(case, name="b"):
    """A benchmark that notes its start, and runs until the file "go" is there."""
    return scored(name, f"echo x >>{case.folder}/began; "
                        f"until [ -e {case.folder}/go ]; do sleep 0.05; done; echo score: 1")


class Local(Case):
    def test_a_dry_run_lists_starts_across_a_change_of_the_clocks(self):
        self.plan(scored("b", "true"), schedule="30 2 * * sun", timezone="Europe/Berlin")
        manual = (ROOT / "docs/daemon.md").read_text()
        args, shown = re.search(r"\$ rackdyno (daemon .*--dry-run.*)\n([^$]*)", manual).groups()
        (self.folder / "plan.json").rename(self.folder / "weekly.json")
        self.assertEqual(self.rackdyno(*args.split()).stdout, shown)
        self.assertIn("Sun 2031-03-30 03:00:00 +02:00  2031-03-30T01:00:00", shown)
        self.assertFalse((self.folder / "rackdyno-data").exists())

    def test_bad_plans_are_refused_before_anything_is_written(self):
        for keys, more, words in (
                ({}, [], 'no "schedule"'),
                ({"schedule": "0 25 * * *"}, [], "plan.json: schedule: cannot read the hour '25'"),
                ({"schedule": YEARLY, "timezone": "Europe/Berlim"}, [], "Europe/Berlin"),
                ({"schedule": YEARLY}, ["./plan.json"], "given twice"),
                ({"schedule": YEARLY, "nodes": "absent"}, ["--dry-run"], "could not run now")):
            with self.subTest(words):
                self.plan(scored("b", "true"), **keys)
                self.assertIn(words, self.rackdyno("daemon", "plan.json", *more, status=2).stderr)
        self.assertFalse((self.folder / "rackdyno-data").exists())

    def test_campaigns_run_one_at_a_time_with_the_plan_as_last_accepted(self):
        def edit(word, **keys):
            """Each version has a folder, and a link leads to the current one."""
            command = (f"cd {self.folder}; echo {word} >>ran; "
                       "until rm go 2>/dev/null; do sleep 0.05; done; cat $OLDPWD/in")
            self.write(f"{word}/in", "score: 5\n")
            self.write(f"{word}/plan.json", {"benchmarks": [scored("b", command, inputs=["in"])],
                                             "schedule": "@every 100ms", **keys})
            (self.folder / "link").symlink_to(word)
            (self.folder / "link").rename(self.folder / "a b")

        def await_runs(words):
            wait_until(lambda: ran.read_text().split() == words, f"{words} have begun")

        ran = self.write("ran", "")
        edit("old")
        by_hand = self.start("check", "old/plan.json")
        await_runs(["old"])
        daemon = Daemon(self, "a b/plan.json")
        daemon.wait("wait")
        second = self.rackdyno("daemon", "a b/plan.json", status=3)
        self.assertIn(f"a daemon already: process {daemon.process.pid} on", second.stderr)
        for count, (keys, words) in enumerate((({"schedule": "never"}, "1 field"),
                                               ({"nodes": "absent"}, "absent")), 1):
            edit("bad", **keys)
            daemon.process.send_signal(signal.SIGHUP)
            self.assertIn(words, daemon.wait("refused", count)["message"])
        self.assertEqual(daemon.events("start"), [])
        self.write("go", "")
        self.assertEqual(by_hand.wait(60), 0)
        await_runs(["old", "old"])
        edit("new")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait("reloaded")
        self.write("go", "")
        await_runs(["old", "old", "new"])
        self.assertEqual(kinds(daemon.events("start", "end", "error")), ["start", "end", "start"])
        self.assertEqual((daemon.wait("end")["status"], daemon.stop()), (0, 0))

    def test_missed_starts_are_made_up_once_and_findings_are_logged_once(self):
        rows = [f"n{node},2024-01-{day:02},{100 - 20 * (node == 3 and day > 18) + day % 3 / 10}"
                for node in range(1, 7) for day in range(1, 29)]
        self.rackdyno("import", self.write("old.csv", "\n".join(["node,time,value", *rows])),
                      "--benchmark", "old", "--target-column", "node", "--time-column", "time",
                      "--value-column", "value")
        benchmark = scored("b", f"cat {self.folder}/score")
        self.plan(benchmark, schedule=YEARLY)
        self.assertEqual(kinds(once(self)), ["next"])
        backdate(self)
        self.assertEqual(self.answer("daemon", "plan.json", "--dry-run")["plans"][0]["missed"],
                         "2001-01-01T00:00:00.000Z")
        events = once(self, status=1)
        self.assertRegex(" ".join(kinds(events)), "^missed start end next (finding )+judged$")
        found = {(event["finding"]["kind"], event["finding"]["benchmark"]): event["finding"]
                 for event in events if event["event"] == "finding"}
        self.assertEqual(found["change", "old"]["target"], "n3")
        # What is on disk if it is killed before it has seen the campaign.
        path, = self.folder.glob("rackdyno-data/daemon/*.state.json")
        state = {**json.loads(path.read_text()), "due": events[0]["due"]}
        path.write_text(json.dumps({**state, "tried": events[0]["time"]}))
        self.assertEqual(kinds(once(self)), ["next"])
        # And if it is killed before the check has begun one.
        path.write_text(json.dumps({**state, "tried": events[-1]["time"]}))
        self.plan(benchmark, schedule=YEARLY, nodes="absent")
        self.assertEqual(kinds(once(self, status=3)), ["missed", "start", "error"])
        # That start has failed, and a check by hand does not stand in for it.
        self.plan(benchmark, schedule=YEARLY)
        self.write("score", "score: 1\n")
        self.rackdyno("check", "plan.json")
        events = once(self, status=1)
        self.assertEqual(kinds(events), ["missed", "start", "end", "next", "cleared", "judged"])
        self.assertEqual(events[4]["id"], found["failed", "b"]["id"])
        self.assertFalse((self.folder / "rackdyno-data" / "actions").exists(), "none was asked for")

    def test_the_unit_is_valid_and_its_command_runs(self):
        self.plan(scored("b", "true"), schedule=YEARLY)
        unit = (ROOT / "packaging/rackdyno-daemon.service").read_text()
        unit = unit.replace("/usr/local/bin", str(RACKDYNO.parent))
        command = re.search(r"^ExecStart=(.*)$", unit, re.M)[1]
        program, *args = re.sub("/shared/rackdyno|%S", str(self.folder), command).split()
        self.assertIn("the next start", self.rackdyno(*args, "--once", program=program).stdout)
        if not shutil.which("systemd-analyze"):
            self.skipTest("no systemd-analyze")
        done = self.rackdyno("verify", self.write("d.service", unit), program="systemd-analyze")
        self.assertNotIn("d.service", done.stderr)


class OnSlurm(RigCase):
    node_count = 4
    conf = "ScronParameters=enable"

    def test_a_start_outlasts_slurm_being_down_and_the_daemon_being_killed(self):
        self.plan(gated(self), schedule=YEARLY, partitions=["cpu"])
        once(self)
        backdate(self)
        for program in ("sinfo", "scontrol"):
            self.wrap(program, f'[ ! -e {self.folder}/down ] && exec "$real" "$@"')
        down = self.write("down", "")
        daemon = Daemon(self, "plan.json")
        self.assertIn("before a campaign began", daemon.wait("error")["message"])
        self.drain("n3", "since the daemon started")
        down.unlink()
        began = self.write("began", "")
        wait_until(lambda: began.read_text() == "x\nx\n", "two nodes run")
        daemon.process.kill()
        daemon.process.wait()

        daemon = Daemon(self, "plan.json")
        campaign = daemon.wait("resume")["campaign"]
        self.assertEqual(daemon.stop(), 0)
        self.assertEqual(len(self.queued()), 2)

        daemon = Daemon(self, "plan.json")
        daemon.wait("resume")
        self.write("go", "")
        daemon.wait("end")
        daemon.stop()
        self.assertEqual([event["campaign"] for event in daemon.events("start", "end")], [campaign])
        self.assertEqual(began.read_text(), "x\nx\n")
        self.assertEqual(self.rows("SELECT target FROM results ORDER BY 1"), [("n1",), ("n2",)])

    def test_the_scrontab_recipe_runs_a_campaign_from_inside_a_job(self):
        """Where Slurm lacks scrontab, as Debian's does, sbatch submits the same lines."""
        self.plan(scored("b", "echo score: 7"), partitions=["cpu"])
        recipe = (ROOT / "packaging/rackdyno.scrontab").read_text()
        for theirs, ours in (("/usr/local/bin", RACKDYNO.parent), ("=service", "=gpu"),
                             ("/shared/rackdyno", self.folder)):
            recipe = recipe.replace(theirs, str(ours))
        names = ("SLURM_CONF", "RACKDYNO_SYSROOT", "RACKDYNO_NVML", "ASAN_OPTIONS")
        words = " ".join(f"{name}={self.env[name]}" for name in names)
        recipe = recipe.replace("@hourly", f"@hourly env PATH={os.defpath} {words}")
        log = self.write("daemon.log", "")
        if shutil.which("scrontab"):
            self.rig.run("scrontab", self.write("tab", recipe.replace("@hourly", "* * * * *")))
            self.addCleanup(self.rig.run, "scrontab", "-r")
        else:
            script = recipe.replace("#SCRON", "#SBATCH").replace("@hourly", "")
            self.rig.run("sbatch", self.write("job", "#!/bin/sh\n" + script))
        wait_until(lambda: re.search(" (judged|error) ", log.read_text()), "the job has judged",
                   limit_s=240)
        self.assertEqual(self.rows("SELECT target, value FROM results ORDER BY 1", "--dir", "data"),
                         [("n1", 7), ("n2", 7), ("n3", 7)], log.read_text())


if __name__ == "__main__":
    unittest.main()
