"""`record` against a Redfish mock, ipmi_sim and Prometheus. Each test records many meters at once,
so that each sick one also shows that it costs the others nothing."""
import collections
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import meter_servers as servers
import redfish_mock as redfish
from redfish_mock import ROOT, drawing, link, service
from support import RACKDYNO, Case

KWH = 3.6e6
WRONG = "n0tTheSecret"
# Every password here holds the first.
SECRETS = ["Secret", "sessionToken"]
Reading = collections.namedtuple("Reading", "seconds value reset")


def decode(text, out):
    """Adds an hour's readings to `out`, by (channel, unit). docs/record.md has the format."""
    series, second = {}, None
    for line in text.split("\n")[:-1]:
        words = line.split(" ")
        if line[0] == "=":
            series[int(words[1])] = (" ".join(words[6:]), words[2], float(words[3]) or 1,
                                     float(words[5]))
        elif line[0] == "@":
            second = int(line[1:])
        elif line[0] != "#":
            for number, word in enumerate(words[2:], int(words[0])):
                channel, unit, step, base = series[number]
                value = float(word.strip("=r"))
                value = value if word[0] == "=" else (base + value) * step
                out[channel, unit].append(
                    Reading(second + int(words[1]) / 1000, value, word[-1] == "r"))


def script(*steps):
    """A resource that is each of `steps` in turn, and then stays the last."""
    return itertools.chain(steps, itertools.repeat(steps[-1])).__next__


class Recording(Case):
    def setUp(self):
        super().setUp()
        self.workspace = self.folder / "rackdyno-data"
        self.log = self.folder / "log"

    def credentials(self, name, **secrets):
        self.write(f"{name}.json", secrets).chmod(0o600)
        return {"file": f"{name}.json"}

    def silent_port(self, kind):
        """Something listens there, and never answers."""
        silent = socket.socket(type=kind)
        self.addCleanup(silent.close)
        silent.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            silent.listen()
        return f"127.0.0.1:{silent.getsockname()[1]}"

    def site(self, kind, defaults, meters, **more):
        meters = [{"name": name, "type": kind, **keys} for name, keys in meters.items()]
        return self.write("site.json", {"defaults": {kind: defaults}, "meters": meters, **more})

    def readings(self):
        found = collections.defaultdict(list)
        for path in sorted(self.workspace.glob("readings/*/*.txt")):
            decode(path.read_text(), found)
        return found

    def unsaid(self, troubles):
        lines = self.log.read_text().splitlines()
        return {meter: words for meter, words in troubles.items()
                if not any(meter in line and words in line for line in lines)}

    def record(self, site, values, troubles, until=lambda _: True):
        """Records until each channel has its value and each meter's trouble has been told."""
        with self.log.open("w") as log:
            child = subprocess.Popen([RACKDYNO, "record", site], cwd=self.folder, env=self.env,
                                     stdout=log, stderr=log)
        self.addCleanup(lambda: (child.kill(), child.wait()))
        deadline = time.monotonic() + 40
        while child.poll() is None and time.monotonic() < deadline:
            found = self.readings()
            if set(values) <= set(found) and not self.unsaid(troubles) and until(found):
                break
            time.sleep(0.1)
        child.send_signal(signal.SIGTERM)
        self.assertIn(child.wait(60), (0, 1), self.log.read_text())
        found = self.readings()
        self.assertEqual(self.unsaid(troubles), {}, self.log.read_text())
        self.assertTrue(until(found), self.log.read_text())
        seen = {key: {each.value for each in found[key]} for key in list(found)}
        wanted = {key: seen.get(key, "any") if value is None else {value}
                  for key, value in values.items()}
        self.assertEqual(seen, wanted, self.log.read_text())
        self.assert_no_secret(self.log, *self.workspace.rglob("*"))
        return found

    def assert_no_secret(self, *paths):
        for path in filter(Path.is_file, paths):
            for secret in SECRETS:
                self.assertNotIn(secret.encode(), path.read_bytes(), path)


class Redfish(Recording):
    def setUp(self):
        super().setUp()
        self.certificate = redfish.make_certificate(self.folder)
        self.mocks = {}
        self.meters = {}

    def add(self, name, tree, plain=False, sessions_status=None, **keys):
        mock = redfish.RedfishMock(tree, None if plain else self.certificate, sessions_status)
        self.addCleanup(mock.stop)
        self.mocks[name] = mock
        self.meters[name] = {"url": mock.url, **({"ca_file": None} if plain else {}), **keys}
        return mock

    def run_meters(self, values, troubles, until=lambda _: True, **more):
        good = self.credentials("bmc", user=redfish.USER, password=redfish.PASSWORD)
        defaults = {"ca_file": "certificate.pem", "credentials": good, "interval": "200ms",
                    "timeout": "20s"}
        site = self.site("redfish", defaults, self.meters, **more)
        found = self.record(site, values, troubles, until)
        self.assertEqual({name: mock.sessions for name, mock in self.mocks.items()
                          if mock.sessions}, {}, "sessions were left open")
        return found

    def test_the_examples_of_the_dmtf(self):
        if not redfish.MOCKUPS.is_dir():
            self.skipTest(f"no {redfish.MOCKUPS}")
        tree = redfish.mockups()
        unit = ROOT + "/PowerEquipment/RackPDUs/1"
        supply = ROOT + "/Chassis/1U/PowerSubsystem/PowerSupplies"
        tree.update(redfish.collection(supply, {"Bay1": {"Metrics": link(supply + "/Bay1/Metrics")},
                                                "Bay2": {"Status": {"State": "Absent"}}}))
        self.add("auto", tree)
        for source in "power", "sensors", "supplies":
            self.add(source, tree, source=source)
        self.add("pdu", redfish.pdu(tree[unit + "/Metrics"], {"A1": tree[unit + "/Outlets/A1"]}),
                 all_outlets=True)
        self.run_meters({("auto", "W"): 374, ("auto", "J"): 325675 * KWH, ("power", "W"): 344,
                         ("sensors", "W"): 374, ("sensors", "J"): 325675 * KWH,
                         ("supplies", "W"): 937.4, ("pdu", "W"): 6438, ("pdu", "J"): 56438 * KWH,
                         ("pdu/A1", "W"): 197.4, ("pdu/A1", "J"): 36166 * KWH}, {})

    def test_finds_the_server_and_never_adds_chassis(self):
        computer = {"ComputerSystems": [link(ROOT + "/Systems/1")]}
        sled = {"ChassisType": "Sled",
                "Links": {**computer, "ContainedBy": link(ROOT + "/Chassis/box")}}
        box = drawing(900, ChassisType="Enclosure")
        tray = drawing(500, ChassisType="Enclosure")
        holds_tray = {"Contains": [link(ROOT + "/Chassis/tray")]}
        sleds = service(box=box, a=drawing(310, **sled), b=drawing(320, **sled),
                        c=drawing(None, **sled))

        def sensor(watts, context):
            return {"Reading": watts, "ReadingType": "Power", "PhysicalContext": context}

        sensors = service(a={"/Sensors": {"1": sensor(90, "CPU"), "2": sensor(410, "Chassis")}})
        self.add("nested", service(tray=tray, host=drawing(700, Links=holds_tray)))
        self.add("only-tray", service(tray=tray, host=drawing(None, Links=holds_tray)))
        self.add("one-sled", service(box=box, a=drawing(310, **sled)))
        self.add("only-box", service(box=box, a=drawing(None, ChassisType="Sled")))
        self.add("one-awake", service(a=drawing(310, **sled), c=drawing(None, **sled)))
        self.add("undecided", sleds)
        self.add("chosen", sleds, chassis="b")
        self.add("misspelt", sleds, chassis="bx")
        self.add("enclosure", sleds)
        self.add("old", service(a=drawing(None, **{
            "/Power": {"PowerControl": [{"PowerConsumedWatts": 250}]}})))
        self.add("found", sensors)
        self.add("named", sensors, sensors="1")
        self.add("pdu", redfish.pdu({"PowerWatts": {"Reading": 800}}, {
            name: {"PowerWatts": {"Reading": watts}}
            for name, watts in {"1": None, "2": 0, "3": 130, "4": 140}.items()}))
        nodes = [{"name": part, "feeds": [f"pdu/{outlet}", f"enclosure/{part}"]}
                 for outlet, part in enumerate("abc", 1)]
        watts = {"nested": 700, "one-sled": 310, "chosen": 320, "enclosure/a": 310,
                 "enclosure/b": 320, "old": 250, "found": 410, "named": 90, "pdu": 800,
                 "pdu/2": 0, "pdu/3": 130}
        self.run_meters({(name, "W"): value for name, value in watts.items()},
                        {"only-tray": "no whole chassis", "undecided": "never added: a, b, c",
                         "one-awake": "never added: a, c", "misspelt": "unknown chassis 'bx'",
                         "only-box": "no whole chassis"},
                        nodes=nodes)

    def test_credentials_go_only_where_they_should(self):
        tree = service(a=drawing(300))
        metrics = ROOT + "/Chassis/a/EnvironmentMetrics"
        bystander = self.add("bystander", tree)
        proxy = self.add("proxy", {}, plain=True)
        self.meters.clear()
        self.env.update(https_proxy=bystander.url, http_proxy=proxy.url, no_proxy="", NO_PROXY="")
        proxied = self.add("proxied", tree, plain=True, use_proxy=True, credentials=None)
        good = self.add("good", tree)
        wrong = self.add("wrong", tree,
                         credentials=self.credentials("wrong", user=redfish.USER, password=WRONG))
        doubted = self.add("doubted", tree, ca_file=None)
        self.add("trusting", tree, ca_file=None, verify_tls=False)
        plain = self.add("plain", tree, plain=True)
        self.add("allowed", tree, plain=True, credentials_over_http=True)
        fallback = self.add("fallback", tree, sessions_status=405)
        basic = self.add("basic", tree, login="basic")
        self.add("moved", {**tree, metrics: "/new", "/new": tree[metrics]})
        self.add("redirected", {**tree, metrics: bystander.url + metrics})
        self.add("linked", service(a={"EnvironmentMetrics": link(bystander.url + metrics)}))
        self.add("circle", {**tree, metrics: metrics})
        self.add("huge", {**tree, metrics: {"Oem": "x" * 5_000_000}})
        self.meters["silent"] = {"url": "https://" + self.silent_port(socket.SOCK_STREAM),
                                 "timeout": "300ms"}
        self.run_meters(
            {(name, "W"): 300
             for name in ("good", "trusting", "allowed", "fallback", "basic", "moved")},
            {"wrong": "refused the user or the password", "doubted": "cannot verify",
             "plain": "unencrypted", "redirected": "another server", "linked": "another server",
             "circle": "without end", "huge": "too large", "silent": "timed out after 300ms",
             "proxied": "wants a user"})
        self.assertEqual((bystander.connections, proxied.connections), (0, 0))
        self.assertEqual((good.connections, good.logins, good.basic_requests), (1, 1, 0))
        self.assertEqual((wrong.logins, wrong.basic_requests), (1, 0))
        self.assertEqual((doubted.logins, plain.logins, plain.basic_requests), (0, 0, 0))
        self.assertEqual((basic.logins, fallback.logins), (0, 1))

    def test_a_session_that_could_not_be_closed_is_used_again(self):
        good = {"PowerWatts": {"Reading": 300}}
        mock = self.add("busy", service(a={"/EnvironmentMetrics": script(good, 503, good)}))
        mock.refused_logouts = 1
        self.run_meters({("busy", "W"): 300}, {"busy": "HTTP 503"})
        self.assertEqual((mock.logins, mock.refused_logouts), (1, 0))

    def test_a_part_that_stops_reading_is_told(self):
        def watts(value):
            return {"PowerWatts": {"Reading": value}, "EnergykWh": {"Reading": None}}

        def pdu(*later):
            return redfish.pdu(watts(800), {"1": script(watts(100), watts(100), *later),
                                            "2": watts(None)})

        self.add("null", pdu(watts(None), watts(100)), all_outlets=True)
        self.add("broken", pdu(500), all_outlets=True)
        self.add("masked", pdu(404))
        values = {(name, "W"): 800 for name in self.meters}
        values.update({(name + "/1", "W"): 100 for name in self.meters})
        self.run_meters(values,
                        {"null": "has all its readings again",
                         "broken": "no value for: part 1 power",
                         "masked": "no value for: part 1 power, and no reading for the part 2"},
                        nodes=[{"name": "n[1-2]", "feeds": "masked/[1-2]"}])
        self.assertIn("null: it gives no value for: part 1 power\n", self.log.read_text())
        self.assertIn("HTTP 500", self.log.read_text())

    def test_resets_null_readings_and_ended_sessions(self):
        def counted(kwh, since, watts=300):
            return {"PowerWatts": {"Reading": watts},
                    "EnergykWh": {"Reading": kwh, "SensorResetTime": since}}

        def chassis(*steps):
            return service(a={"/EnvironmentMetrics": script(*steps)})

        def end_session():
            expired.sessions.clear()
            return 401

        before, after = counted(5, "2031-01-01T00:00:00Z"), counted(6, "2031-02-01T00:00:00Z")
        self.add("restarted", chassis(before, before, 503, after))
        self.add("null", chassis(before, before, counted(None, None, None), before))
        steps = iter([lambda: before, lambda: before, end_session])
        expired = self.add("expired", service(a={
            "/EnvironmentMetrics": lambda: next(steps, lambda: before)()}))
        values = {(name, "W"): 300 for name in self.meters}
        values.update({("restarted", "J"): None, ("null", "J"): 5 * KWH, ("expired", "J"): 5 * KWH})
        found = self.run_meters(
            values, {"restarted": "reset", "null": "has no reading"},
            lambda found: all(len(found.get((name, "J"), ())) > 2 for name in self.meters))
        self.assertEqual([each[1:] for each in found["restarted", "J"][:3]],
                         [(5 * KWH, False), (6 * KWH, True), (6 * KWH, False)])
        self.assertEqual(self.unsaid({"restarted": "HTTP 503"}), {})
        self.assertEqual(expired.logins, 2)
        self.assertEqual(self.unsaid({"expired": "401"}), {"expired": "401"})


@unittest.skipUnless(shutil.which("ipmi_sim"), "no ipmi_sim")
class Ipmi(Recording):
    def run_meters(self, meters, values, troubles):
        self.env.update(BMC_USER=servers.IPMI_USER, BMC_PASSWORD=servers.IPMI_PASSWORD)
        defaults = {"credentials": {"env": "BMC"}, "interval": "1s", "timeout": "20s"}
        return self.record(self.site("ipmi", defaults, meters), values, troubles)

    def spy_on(self, program):
        """Keeps what /proc shows of each start of the program, and then runs it."""
        real = shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin")
        if not real:
            self.skipTest(f"no {program}")
        self.write(f"bin/{program}", f"#!/bin/sh\ncat /proc/$$/cmdline /proc/$$/environ "
                   f'>>{self.folder}/seen\nexec {real} "$@"\n', executable=True)
        self.env["PATH"] = f"{self.folder}/bin:{os.environ['PATH']}"

    def check_client(self, client, *programs):
        for program in programs:
            self.spy_on(program)
        self.env["TMPDIR"] = str(self.write("tmp/kept", "").parent)
        hosts = {name: servers.start_bmc(self.folder / name, self.addCleanup, **keys)
                 for name, keys in {"on": {"dcmi": "360"}, "off": {"dcmi": "360 off"},
                                    "bare": {"sensors": {"PS1 In": 120, "PS2 In": 64}}}.items()}
        wrong = self.credentials("wrong", user=servers.IPMI_USER, password=WRONG)
        meters = {
            "dcmi": {"host": hosts["on"]},
            "wrong": {"host": hosts["on"], "credentials": wrong},
            "lowly": {"host": hosts["on"], "privilege": "user"},
            "cipher": {"host": hosts["on"], "cipher_suite": 17},
            "inactive": {"host": hosts["off"]},
            "without": {"host": hosts["bare"]},
            "single": {"host": hosts["bare"], "sensors": "PS2 In"},
            "added": {"host": hosts["bare"], "sensors": ["PS1 In", "PS2 In"]},
            "misspelt": {"host": hosts["bare"], "sensors": "PS1 in"},
            "silent": {"host": self.silent_port(socket.SOCK_DGRAM), "timeout": "300ms"},
        }
        self.run_meters({name: {**keys, "client": client} for name, keys in meters.items()},
                        {("dcmi", "W"): 360, ("single", "W"): 64, ("added", "W"): 184},
                        {"wrong": "refused the user or the password", "lowly": "higher privilege",
                         "cipher": "refused cipher suite 17", "inactive": "deactivated",
                         "without": "no DCMI", "misspelt": "unknown sensor 'PS1 in'",
                         "silent": "timed out"})
        self.assertIn("127.0.0.1", (self.folder / "seen").read_text())
        self.assert_no_secret(self.folder / "seen")
        self.assertEqual(os.listdir(self.env["TMPDIR"]), ["kept"])

    def test_freeipmi(self):
        self.check_client("freeipmi", "ipmi-raw", "ipmi-sensors")
        self.assertNotIn(servers.IPMI_USER, (self.folder / "seen").read_text())

    def test_ipmitool(self):
        self.check_client("ipmitool", "ipmitool")

    def test_a_client_that_hangs_is_killed(self):
        self.write("bin/ipmi-raw", f"#!/bin/sh\ntrap '' TERM\necho $$ >>{self.folder}/pids\n"
                   "exec sleep 100\n", executable=True)
        self.env["PATH"] = f"{self.folder}/bin:{os.environ['PATH']}"
        good = servers.start_bmc(self.folder / "bmc", self.addCleanup, dcmi="360")
        self.run_meters({"hung": {"host": good, "timeout": "1s"},
                         "good": {"host": good, "client": "ipmitool"}},
                        {("good", "W"): 360}, {"hung": "timed out"})
        first = (self.folder / "pids").read_text().split()[0]
        self.assertFalse(Path("/proc", first).exists())


@unittest.skipUnless(shutil.which("prometheus") and shutil.which("promtool"), "no Prometheus")
class Prometheus(Recording):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="rackdyno-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        now = int(time.time())
        # Samples from the future become live ones as the time comes.
        soon = range(now - 5, now + 200)
        cls.start_s = (now - 4 * 3600) // 60 * 60
        past = range(cls.start_s + 7, cls.start_s + 7200, 15)
        cls.past = [(at, 100 + at % 50) for at in past if not 600 < at - cls.start_s < 840]
        cls.counter = [(at, 50 + place % 300) for place, at in enumerate(past)]
        cls.url = servers.start_prometheus(folder / "prometheus", cls.addClassCleanup, {
            'live_kw{node="a"}': [(at, 0.25) for at in soon],
            'live_kw{node="b"}': [(at, 0.5) for at in soon],
            "live_wh": [(at, 1000 * (1 + at % 2)) for at in soon],
            'relabelled_wh{pod="z"}': [(at, 5) for at in range(now - 9, now - 5)],
            'relabelled_wh{pod="a"}': [(at, 900) for at in soon],
            "live_nan": [(at, "NaN") for at in soon],
            "stale_w": [(now - 100, 400)],
            'fitful_kw{node="a"}': [(at, 0.25) for at in soon],
            'fitful_kw{node="b"}': [(at, 0.5 if at % 2 else "NaN") for at in soon],
            'past_w{node="a"}': cls.past,
            'past_w{node="b"}': [(at, 1000) for at in past],
            "past_wh": cls.counter,
            'swapped_wh{serial="1"}': [(at, 5) for at in past[:200]],
            'swapped_wh{serial="2"}': [(at, 900) for at in past[-200:]],
        }, "--query.max-samples=200")

    def prometheus_site(self, meters):
        good = self.credentials("prometheus", user=servers.PROMETHEUS_USER,
                                password=servers.PROMETHEUS_PASSWORD)
        defaults = {"url": self.url, "credentials": good, "credentials_over_http": True,
                    "unit": "kW", "interval": "300ms", "timeout": "20s", "max_age": "30s"}
        return self.site("prometheus", defaults, meters)

    def test_live(self):
        wrong = self.credentials("wrong", user=servers.PROMETHEUS_USER, password=WRONG)
        site = self.prometheus_site({
            "one": {"query": 'live_kw{node="a"}'},
            "each": {"query": "live_kw", "part_label": "node"},
            "fitful": {"query": "fitful_kw * 1", "part_label": "node"},
            "total": {"query": "sum(live_kw)"},
            "counter": {"query": "live_wh", "unit": "Wh"},
            "relabelled": {"query": "relabelled_wh", "unit": "Wh", "max_age": "5m"},
            "several": {"query": "live_kw"},
            "unlabelled": {"query": "live_kw", "part_label": "host"},
            "stale": {"query": "stale_w"},
            "half-old": {"query": "sum(live_kw or stale_w)"},
            "invalid": {"query": "live_nan"},
            "typo": {"query": "sum(live_kw"},
            "wrong": {"query": "live_kw", "credentials": wrong},
            "token": {"query": "live_kw", "credentials": self.credentials("token", token=WRONG)},
            "plain": {"query": "live_kw", "credentials_over_http": False},
            "silent": {"query": "live_kw", "timeout": "300ms",
                       "url": "http://" + self.silent_port(socket.SOCK_STREAM)},
        })
        found = self.record(
            site, {("one", "W"): 250, ("each/a", "W"): 250, ("each/b", "W"): 500,
                   ("total", "W"): 750, ("counter", "J"): None, ("fitful/a", "W"): 250,
                   ("fitful/b", "W"): 500, ("relabelled", "J"): None},
            {"several": "several series", "unlabelled": "no label 'host'", "stale": "no samples",
             "half-old": "no samples", "invalid": "not numbers", "typo": "parse error",
             "wrong": "refused the user or the password", "token": "refused the token",
             "plain": "unencrypted", "silent": "timed out", "counter": "reset",
             "fitful": "no value for: part b"})
        self.assertEqual([each[1:] for each in found["relabelled", "J"][:2]],
                         [(18e3, False), (324e4, True)])
        times = [each.seconds for each in found["one", "W"]]
        self.assertEqual(times, list(range(int(times[0]), int(times[-1]) + 1)))
        self.assertEqual({each.value for each in found["counter", "J"]}, {KWH, 2 * KWH})

    def test_history_in_pieces_and_with_its_gaps(self):
        site = self.prometheus_site({
            "raw": {"query": "past_w", "part_label": "node", "unit": "W"},
            "counter": {"query": "past_wh", "unit": "Wh"},
            "swapped": {"query": "swapped_wh", "unit": "Wh"},
            "total": {"query": "sum(past_w)", "unit": "W", "interval": "1m"},
        })
        done = self.rackdyno("record", site, "--from", "5h", "--to", "1h")
        found = self.readings()
        self.assertEqual([each[:2] for each in found["raw/a", "W"]], self.past, done.stderr)
        self.assertEqual([each[:2] for each in found["counter", "J"]],
                         [(at, wh * 3600) for at, wh in self.counter])
        self.assertEqual([each[1:] for each in found["swapped", "J"]],
                         [(18e3, False)] * 200 + [(324e4, True)] + [(324e4, False)] * 199)
        # Node a is silent for four minutes, less than the server's look-back.
        self.assertEqual([each[:2] for each in found["total", "W"]],
                         [(at + 8, 1000 + watts) for at, watts in self.past if at % 60 == 52])
        self.assert_no_secret(*self.workspace.rglob("*"))
