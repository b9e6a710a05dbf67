"""`record`, against net-snmp's agent and recordings of real PDUs."""
import json
import resource
import signal
import time
import unittest

from recorded import read_recording
from snmp_agents import Eaton, Snmpd, Snmpsim, free_port, silent_socket
from support import ROOT, SHARED_DATA, Case

V2C = {"community": "secret-community"}
V3 = {"user": "secret-user", "password": "secret-password", "privacy_password": "secret-privacy"}
V3_OTHER = {**V3, "password": "secret-other-password", "privacy_password": "secret-other-privacy"}
EXAMPLE = "1.3.6.1.4.1.32473"


def access(v3, auth="SHA-256", privacy="AES"):
    return (f"rocommunity {V2C['community']} 127.0.0.1", "engineID cloned",
            f"createUser {v3['user']} {auth} {v3['password']} {privacy} {v3['privacy_password']}",
            f"rouser {v3['user']} priv")


def channels(meter):
    return {item["channel"]: (item["power_w"], item["counter_kwh"]) for item in meter["channels"]}


class RecordCase(Case):
    def agent(self, kind, name, *args):
        agent = kind(self.folder / name, *args)
        self.addCleanup(agent.stop)
        return agent.start()

    def silent_host(self):
        silent = silent_socket()
        self.addCleanup(silent.close)
        return f"127.0.0.1:{silent.getsockname()[1]}"

    def meter(self, name, host, secrets, **more):
        self.write(f"keys/{name}.json", secrets).chmod(0o600)
        return {"name": name, "host": host, **more}

    def site(self, *meters, **more):
        shared = {"credentials": {"file": "keys/{name}.json"}, "interval": "100ms",
                  "timeout": "20s", "auth": "sha-256"}
        return self.write("site.json", {"defaults": {"snmp": shared}, "meters": meters, **more})

    def once(self, site, **more):
        done = self.rackdyno("record", site, "--once", "--format", "json", **more)
        self.assertNotIn("secret-", done.stdout + done.stderr)
        self.assertFalse((self.folder / "rackdyno-data").exists())
        return {meter["name"]: meter for meter in json.loads(done.stdout)["meters"]}

    def series(self, channel, unit="W"):
        return read_recording(self.folder / "rackdyno-data").get((channel, unit), [])

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.05)

    def read_until(self, child, words):
        """What the child has said on standard error, up to the line with those words."""
        said = ""
        while words not in said:
            line = child.stderr.readline()
            self.assertTrue(line, f"it ended without '{words}':\n{said}")
            said += line
        return said

    def finish(self, child, status):
        child.send_signal(signal.SIGTERM)
        said = child.stderr.read()
        self.assertEqual(child.wait(60), status, said)
        return child.stdout.read(), said


class Once(RecordCase):
    def test_recordings_of_real_pdus(self):
        folder = SHARED_DATA / "devices" / "snmp"
        if not folder.exists():
            self.skipTest(f"{folder} is absent")
        expected = {
            "eaton-epdu-ema114": ((1584, 8185.493), 24, 1568, (80, 785.621)),
            "apc-ap8853": ((1140, 3512.8), 0, 0, None),
            "apc-ap7900b-no-power": ((312, None), 0, 0, None),
            "raritan-px3": ((1665, 74057.676), 24, 1671, (143, 5812.658)),
            "raritan-px2-sparse": ((138, None), 12, 138, (0, None)),
            "raritan-centreon": ((242, 1444.088), 12, 242, (7, 107.881)),
            "sentry4-two-units": ((1701 + 1265, 3459.6), 0, 0, None),
        }
        recordings = {path.stem: path for path in folder.glob("*.snmp*")}
        self.assertEqual(set(recordings), set(expected))
        host = self.agent(Snmpsim, "sim", recordings).host
        # That walk was cut down so far that it has no sysObjectID.
        vendors = {"raritan-centreon": "raritan"}
        meters = self.once(self.site(
            *(self.meter(name, host, {"community": name}, all_outlets=True,
                         vendor=vendors.get(name)) for name in expected),
            self.meter("second", host, {"community": "sentry4-two-units"}, unit=2),
            self.meter("nameless", host, {"community": "raritan-centreon"})), status=1)
        for name, (whole, outlets, outlets_w, first) in expected.items():
            with self.subTest(name):
                found = channels(meters[name])
                self.assertEqual(meters[name]["status"], "ok", meters[name]["reason"])
                self.assertEqual(found.pop(name), whole)
                self.assertEqual(len(found), outlets)
                self.assertEqual(sum(power_w for power_w, _ in found.values()), outlets_w)
                self.assertEqual(found.get(f"{name}/1"), first)
        self.assertEqual(channels(meters["second"]), {"second": (1265, 2565.9)})
        self.assertIn('name the "vendor"', meters["nameless"]["reason"])

    def test_each_failure_has_its_message_and_costs_no_other_meter(self):
        one = self.agent(Eaton, "one", 1500, *access(V3)).host
        two = self.agent(Eaton, "two", 2500, *access(V3_OTHER, "SHA", "AES-256")).host
        failures = {
            "password": (one, {**V3, "password": "secret-mistake"}, "refuses the password"),
            "user": (one, {**V3, "user": "secret-mistake"}, "does not know the user"),
            "level": (one, {"user": V3["user"], "password": V3["password"]}, "privacy_password"),
            "short": (one, {**V3, "password": "secret-"}, "too short"),
            "closed": (f"127.0.0.1:{free_port()}", V2C, "nothing listens there"),
            "token": (one, {"token": "secret-token"}, "no credentials for SNMP"),
            "privacy": (one, {**V3, "privacy_password": "secret-mistake"}, "privacy_password"),
            "community": (one, {"community": "secret-mistake"}, "a wrong community"),
            "silent": (self.silent_host(), V3, "timed out: no answer from 127.0.0.1"),
        }
        quick = {"privacy": "2s", "community": "300ms", "silent": "300ms"}
        meters = self.once(self.site(
            self.meter("v2c", one.replace("127.0.0.1", "localhost"), V2C),
            self.meter("v3", one, V3),
            self.meter("twin", two, V3_OTHER, auth="sha", privacy="aes-256"),
            {"name": "keyless", "host": one},
            *(self.meter(name, host, secrets, timeout=quick.get(name, "20s"))
              for name, (host, secrets, _) in failures.items()),
            nodes={"name": "n[1-2]", "feeds": ["v3/[2,1]", "twin/[2-3]"]}), status=1)
        self.assertEqual(channels(meters["v2c"]), {"v2c": (1500, 5)})
        self.assertEqual(channels(meters["v3"]),
                         {"v3": (1500, 5), "v3/1": (100, 0.7), "v3/2": (200, 1.4)})
        self.assertEqual(meters["v3"]["device"], "Eaton ePDU, 1 inlet")
        self.assertEqual(channels(meters["twin"]), {"twin": (2500, 5), "twin/2": (200, 1.4)})
        self.assertEqual(meters["twin"]["status"], "partial")
        self.assertIn("no metered outlet 3", meters["twin"]["reason"])
        self.assertIn("keys/keyless.json", meters["keyless"]["reason"])
        for name, (_, _, words) in failures.items():
            self.assertEqual((meters[name]["status"], meters[name]["channels"]), ("failed", []))
            self.assertIn(words, meters[name]["reason"])

    def test_every_security_level_and_protocol(self):
        users = {"open": ("", "", "noauth"), "signed": ("MD5", "", "auth"),
                 "des": ("SHA-224", "DES", "priv"), "long": ("SHA-384", "AES-192", "priv"),
                 "longest": ("SHA-512", "AES-256", "priv")}
        lines, meters = [], []
        for user, (auth, privacy, level) in users.items():
            lines += [f"createUser {user} {auth and auth + ' ' + V3['password']} "
                      f"{privacy and privacy + ' ' + V3['privacy_password']}",
                      f"rouser {user} {level}"]
        host = self.agent(Eaton, "agent", 1500, *lines).host
        for user, (auth, privacy, _) in users.items():
            secrets = dict(list({**V3, "user": user}.items())[:1 + bool(auth) + bool(privacy)])
            meters.append(self.meter(user, host, secrets, auth=auth.lower() or None,
                                     privacy=privacy.lower() or None))
        for user, meter in self.once(self.site(*meters)).items():
            self.assertEqual(channels(meter), {user: (1500, 5)})

    def test_custom_oids_and_what_net_snmp_must_leave_alone(self):
        values = ("integer 12", "uinteger 30", 'octet_str "7.25"', "counter 4000000000")
        host = self.agent(Snmpd, "agent", *access(V3), *(
            f"override .{EXAMPLE}.{i}.0 {value}" for i, value in enumerate(values))).host
        oids = [{"oid": f"{EXAMPLE}.0.0", "unit": "kW", "scale": 0.1},
                {"oid": f".{EXAMPLE}.1.0", "unit": "W"},
                {"oid": f"{EXAMPLE}.2.0", "unit": "W", "part": "tap"},
                {"oid": f"{EXAMPLE}.3.0", "unit": "Wh"}]
        site = self.site({"name": "bar", "host": host, "oids": oids, "credentials": {"env": "BAR"}})
        self.write("snmp/snmp.conf", "dumpPacket yes\ndoDebugging 1\n")
        env = {f"BAR_{key.upper()}": value for key, value in V3.items()}
        env.update(SNMPCONFPATH=str(self.folder / "snmp"), MIBS="ALL",
                   SNMP_PERSISTENT_DIR=str(self.folder / "state"))
        done = self.rackdyno("record", site, "--once", env=env)
        self.assertRegex(done.stdout, r"\nbar +1230 +4000000 +ok.*\nbar/tap +7.25 +-")
        self.assertEqual(done.stderr, "")
        self.assertFalse((self.folder / "state").exists())


class Recording(RecordCase):
    def test_a_wrong_password_a_time_out_and_a_reset_lose_nothing_else(self):
        steady = self.agent(Eaton, "steady", 1500, *access(V3))
        shaky = self.agent(Eaton, "shaky", 2500, *access(V3_OTHER))
        child = self.start("record", "--format", "json", self.site(
            self.meter("steady", steady.host, V2C),
            self.meter("shaky", shaky.host, V3_OTHER),
            self.meter("wrong", steady.host, V3_OTHER),
            self.meter("dead", self.silent_host(), V2C, timeout="1500ms")))
        self.wait_until(lambda: self.series("steady") and self.series("shaky"))
        steady.set(40)
        shaky.stop()
        said = self.read_until(child, "shaky: ")
        shaky.start()
        said += self.read_until(child, "shaky: answers again")
        self.wait_until(lambda: self.series("shaky")[-1].utc_s > time.time() - 0.5)
        out, rest = self.finish(child, 1)
        said += rest

        self.assertEqual(said.count("wrong: it refuses the password"), 1, said)
        self.assertEqual(said.count("dead: timed out"), 1, said)
        self.assertRegex(said, "steady: the energy counter was reset at .*, from 5 to 0.04 kWh")
        meters = {meter["name"]: meter for meter in json.loads(out)["meters"]}
        self.assertEqual([meters[name]["status"] for name in ("steady", "shaky", "wrong", "dead")],
                         ["ok", "ok", "failed", "failed"])
        self.assertEqual(meters["wrong"]["polls"], 1)
        self.assertEqual((meters["steady"]["failed_polls"], meters["steady"]["resets"]), (0, 1))
        self.assertEqual([reading.value for reading in self.series("steady", "J") if reading.reset],
                         [40 * 3600])
        self.assertEqual([reading.value for reading in self.series("steady")],
                         [1500] * meters["steady"]["polls"])
        self.assertGreater(meters["steady"]["polls"], 3 * meters["dead"]["polls"])
        self.assertEqual({reading.value for reading in self.series("shaky")}, {2500})
        self.assertEqual(self.series("dead") + self.series("wrong"), [])
        stored = [path.read_text() for path in (self.folder / "rackdyno-data").rglob("*.*")]
        self.assertNotIn("secret-", "".join([said, out, *stored]))

    def test_a_full_disk_a_second_recorder_and_a_kill(self):
        site = self.site(self.meter("pdu", self.agent(Eaton, "pdu", 1500, *access(V3)).host, V2C))
        child = self.start("record", site)
        self.wait_until(lambda: self.series("pdu"))
        self.assertIn(f"process {child.pid} on", self.rackdyno("record", site, status=3).stderr)

        # To the writer, a limit on the size of files is a disk that is full.
        before = resource.prlimit(child.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (100, before[1]))
        self.read_until(child, "keeping the readings in memory")
        refused_s = time.time()
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, before)
        self.read_until(child, "the disk takes readings again; 0 have been lost")
        self.assertTrue([one for one in self.series("pdu") if 0 < refused_s - one.utc_s < 1])

        child.kill()
        child.wait()
        kept = self.series("pdu")
        newest = max((self.folder / "rackdyno-data").glob("readings/*/??.txt"))
        with newest.open("a") as file:
            file.write("1 999 15")
        answer = self.answer("record", site, "--duration", "300ms")
        after = self.series("pdu")
        self.assertEqual(after[:len(kept)], kept)
        self.assertEqual(2 * (len(after) - len(kept)), answer["readings"])
        self.assertEqual({reading.value for reading in after}, {1500})
        self.assertEqual(len(list(newest.parents[1].glob("sites/*"))), 1)


class Checks(RecordCase):
    def test_a_dry_run_warns_and_touches_nothing(self):
        silent = silent_socket()
        self.addCleanup(silent.close)
        site = self.site(racks=[{"name": "r", "nodes": "here,there", "cores_per_server": 4, "pdus":
                                 self.meter("a", f"127.0.0.1:{silent.getsockname()[1]}", V2C)}])
        (self.folder / "keys" / "a.json").chmod(0o644)
        answer = self.answer("record", site, "--dry-run", env={"SLURMD_NODENAME": "here"})
        self.assertEqual((answer["racks"][0]["feeds"], answer["racks"][0]["cores"]), (["a"], 8))
        self.assertRegex("\n".join(answer["warnings"]),
                         "others can read .*keys/a.json.*\nthis host, here, is one of the measured")
        self.assertFalse((self.folder / "rackdyno-data").exists())
        silent.setblocking(False)
        self.assertRaises(BlockingIOError, silent.recv, 100)

    def test_the_example_is_a_site(self):
        done = self.rackdyno("record", ROOT / "examples" / "site.json", "--dry-run", status=1)
        self.assertRegex(done.stdout, r"\ng03 +gpu +96 +gpu-a/3 gpu-b/3\n")
        self.assertIn("secrets/pdu.json", done.stderr)

    def test_bad_usage(self):
        site = self.site({"name": "a", "host": self.silent_host()})
        for args, words in (([], "keys/a.json"), (["--from", "1h"], "keeps a history"),
                            (["--once", "--duration", "1s"], "exclude each other"),
                            (["--from", "1h", "--to", "2h"], "must be before")):
            self.assertIn(words, self.rackdyno("record", site, *args, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
