"""The network probe: on loopback, across a veth pair, and on the pairs of a Slurm cluster."""
import json
import os
import subprocess
import unittest
from pathlib import Path

from rig import RigCase, wait_until
from support import RACKDYNO_NODE, Case, by_target

MEDDLER = Path(__file__).resolve().with_name("meddler")
BRIEF = ("--duration", "100ms")
BOOT_ID = "proc/sys/kernel/random/boot_id"
private = unittest.skipUnless("PRIVATE_NET" in os.environ, "needs a network namespace of its own")


def figures(answer):
    return {metric["name"]: metric["value"] for metric in answer["metrics"]}


class Usage(Case):
    def test_with_no_peer_it_says_how_to_get_one(self):
        self.assertIn("--launcher 'ssh n2'", self.rackdyno("probe", "network", status=3).stderr)

    def test_a_far_end_needs_an_invitation(self):
        for text in ("", "hello\n", "{}\n", "x" * 5000):
            done = self.rackdyno("probe", "network", "--far-end", input=text, status=2)
            self.assertIn("no invitation", done.stderr)


@private
class Loopback(Case):
    def meddled(self, mischief):
        (self.folder / "meddler").unlink(missing_ok=True)
        (self.folder / "meddler").symlink_to(MEDDLER)
        return "probe", "network", "--launcher", f"./meddler {mischief}"

    def notes(self):
        return json.loads((self.folder / "meddler.json").read_text())

    def failure(self, *args):
        done = self.rackdyno(*args, status=3)
        self.assertNotIn("GB/s", done.stdout)
        return done.stderr

    def test_both_directions_are_measured_and_it_says_what_it_is(self):
        answer = self.answer("probe", "network", *BRIEF, "--streams", 3, program=RACKDYNO_NODE,
                             env={"RACKDYNO_PEER": "n2", "RACKDYNO_PEER_LAUNCHER": "env A=b"})
        details, found = answer["details"], figures(answer)
        self.assertEqual([(metric["name"], metric["unit"]) for metric in answer["metrics"][:2]],
                         [("bandwidth", "GB/s"), ("latency", "us")])
        for way in ("out", "in"):
            self.assertGreaterEqual(details[f"{way}_elapsed_s"], 0.045)
            self.assertAlmostEqual(found[f"bandwidth_{way}"],
                                   details[f"{way}_bytes"] / details[f"{way}_elapsed_s"] / 1e9)
        self.assertEqual(found["bandwidth"], min(found["bandwidth_out"], found["bandwidth_in"]))
        self.assertTrue(0 < found["latency"] <= found["latency_p99"])
        self.assertEqual([details[key] for key in ("transport", "peer", "interface", "streams")],
                         ["tcp", "n2", "lo", 3])
        self.assertIn("one machine", answer["warnings"][0])

    def test_a_slow_direction_is_counted_at_its_receiver(self):
        found = figures(self.answer(*self.meddled("slow-out"), *BRIEF, "--streams", 1))
        self.assertLess(found["bandwidth_out"], 0.0201)

    def test_strangers_change_nothing_and_the_token_is_fresh_and_unlisted(self):
        tokens = set()
        for mischief, refused in (("strangers", 150), ("none", 0)):
            answer = self.answer(*self.meddled(mischief), *BRIEF)
            self.assertEqual(answer["details"]["refused_connections"], refused)
            notes = self.notes()
            token = notes["invitation"]["token"]
            tokens.add(token)
            self.assertNotIn(token, str([notes["near_command"], notes["far_command"], answer]))
            self.assertEqual(notes["listeners"], [f"127.0.0.1:{notes['invitation']['port']}"])
        self.assertEqual(len(tokens), 2)

    def test_a_wrong_token_is_not_admitted(self):
        self.assertIn("stopped before it had connected", self.failure(*self.meddled("wrong-token")))

    def test_another_release_is_named(self):
        self.assertIn("the near end 0.0.0", self.failure(*self.meddled("other-release")))

    def test_changed_or_lost_data_gives_no_figure(self):
        for mischief in ("garble", "swallow"):
            answer = self.answer(*self.meddled(mischief), *BRIEF, status=1)
            self.assertEqual((answer["valid"], answer["metrics"]), (False, []))
            self.assertIn("sent to the peer did not arrive", answer["reason"])

    def test_a_far_end_that_dies(self):
        errors = self.failure(*self.meddled("die"), "--duration", "4s")
        self.assertIn("closed the connection", errors)

    def test_a_far_end_that_hangs_is_ended(self):
        errors = self.failure(*self.meddled("hang"), "--duration", "3s", "--timeout", "2s")
        self.assertIn("stalled for 2", errors)
        self.assertFalse(Path(f"/proc/{self.notes()['far_pid']}").exists())

    def test_a_launcher_that_is_missing_fails_or_hangs(self):
        self.write("refuse", "#!/bin/sh\necho 'no such node' >&2; exit 1\n", executable=True)
        self.write("hang", "#!/bin/sh\nexec sleep 100\n", executable=True)
        for launcher, timeout, words in (("./none", "30s", "cannot start './none'"),
                                         ("./refuse", "30s", "printed: no such node"),
                                         ("./hang", "100ms", "within 100ms")):
            self.assertIn(words, self.failure("probe", "network", "--launcher", launcher,
                                              "--timeout", timeout))

    def test_an_unknown_interface_lists_the_choices(self):
        errors = self.failure("probe", "network", "--launcher", "env", "--interface", "ib9")
        self.assertIn("set the option interface to one of lo", errors)

    def test_loopback_is_not_offered_to_another_machine(self):
        self.write(f"sysroot/{BOOT_ID}", "one\n")
        self.write(f"other/{BOOT_ID}", "two\n")
        errors = self.failure("probe", "network", "--launcher", "env RACKDYNO_SYSROOT=other")
        self.assertIn("is another machine", errors)


@private
class TwoNodes(Case):
    """A second namespace is the peer, joined by "eth" (10.1.0.x) and "fast" (fd00::x)."""

    def setUp(self):
        super().setUp()
        peer = subprocess.Popen(["unshare", "--net", "sleep", "100"])
        self.addCleanup(lambda: (peer.kill(), peer.wait()))
        wait_until(lambda: Path(f"/proc/{peer.pid}/comm").read_text() == "sleep\n", "it is apart")
        enter = ["nsenter", f"--net=/proc/{peer.pid}/ns/net"]
        for name, address in (("eth", "10.1.0.{}/24"), ("fast", "fd00::{}/64 nodad")):
            if subprocess.run(["ip", "link", "add", name, "type", "veth", "peer", "name", name,
                               "netns", str(peer.pid)], check=False).returncode:
                self.skipTest("this kernel has no veth")
            self.addCleanup(subprocess.run, ["ip", "link", "delete", name], check=True)
            for number, prefix in ((1, []), (2, enter)):
                script = f"address add {address.format(number)} dev {name}\nlink set {name} up\n"
                if subprocess.run([*prefix, "ip", "-batch", "-"], input=script, text=True,
                                  check=False).returncode:
                    self.skipTest(f"this kernel cannot give {name} its address")
        self.write(f"sysroot/{BOOT_ID}", "one\n")
        self.write(f"other/{BOOT_ID}", "two\n")
        self.probe = ("probe", "network", *BRIEF, "--launcher",
                      " ".join(enter) + " env RACKDYNO_SYSROOT=other")

    def test_the_interface_is_chosen_by_option_then_peer_then_default_route(self):
        self.assertRegex(self.rackdyno(*self.probe, status=3).stderr,
                         "cannot tell which interface.*\n.*one of eth, fast")
        self.write("sysroot/proc/net/route",
                   "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\n"
                   "fast\t00000000\t0200010A\t0003\t0\t0\t200\t00000000\n"
                   "eth\t00000000\t0200010A\t0003\t0\t0\t100\t00000000\n"
                   "fast\t00000000\t00000000\t0001\t0\t0\t0\t00000080\n")
        for options, name in (((), "eth"), (("--peer", "fd00::2"), "fast"),
                              (("--peer", "10.1.0.2", "--interface", "fast"), "fast")):
            with self.subTest(options):
                counter = ["ip", "-json", "-statistics", "link", "show", name]
                before = json.loads(subprocess.check_output(counter))[0]["stats64"]
                answer = self.answer(*self.probe, *options)
                after = json.loads(subprocess.check_output(counter))[0]["stats64"]
                details = answer["details"]
                self.assertEqual((details["interface"], details["peer_interface"]), (name, name))
                self.assertEqual(answer["warnings"], [])
                for way, side in (("out", "tx"), ("in", "rx")):
                    self.assertGreater(after[side]["bytes"] - before[side]["bytes"],
                                       details[f"{way}_bytes"])


@private
class Pairs(RigCase):
    def test_every_pair_is_measured_with_a_far_end_on_its_other_node(self):
        self.wrap("srun", f'echo "$SLURMD_NODENAME $*" >>{self.folder}/calls; exec "$real" "$@"')
        self.plan({"probe": "network", "duration": "100ms", "options": {"streams": 2}},
                  partitions=["cpu"])
        runs = by_target(self.answer("check", "plan.json", "--nodes", "n[1-4]"), "network")
        self.assertEqual({target: run["status"] for target, run in runs.items()},
                         {"n1+n2": "ok", "n3+n4": "ok"})
        calls = (self.folder / "calls").read_text()
        for target, run in runs.items():
            near, far = target.split("+")
            self.assertGreater(figures(run)["bandwidth"], 0)
            self.assertIn("one machine", str(self.result(run)["warnings"]))
            self.assertRegex(calls, f"(?m)^{near} .*--nodelist={far} .*--far-end$")
