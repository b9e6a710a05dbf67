"""Real SNMP agents on loopback. Run as a program, it serves a file of values to snmpd."""
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import time
import unittest
from pathlib import Path

EATON = "1.3.6.1.4.1.534.6.6.7"
PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
# A v3 discovery, which any agent answers.
PROBE = bytes.fromhex("3038020103300e020101020300ffe30401040201030410300e0400020100020100040004"
                      "000400301104000400a00b0201010201000201003000")


def silent_socket():
    """A port that takes packets and never answers."""
    silent = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    silent.bind(("127.0.0.1", 0))
    return silent


def free_port():
    with silent_socket() as probe:
        return probe.getsockname()[1]


def find(*names):
    found = [path for name in names if (path := shutil.which(name, path=PATH))]
    if not found:
        raise unittest.SkipTest(f"{names[0]} is not installed")
    return found[0]


class Agent:
    """A subclass sets `command` and `env`."""

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        self.port = port or free_port()
        self.host = f"127.0.0.1:{self.port}"
        self.command, self.env, self.child = [], {}, None

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.child = subprocess.Popen([str(word) for word in self.command], stdout=log,
                                          stderr=log, env={**os.environ, **self.env})
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            # On another address, so that it cannot take a port that the agent is about to bind.
            probe.bind(("127.0.0.2", 0))
            probe.settimeout(0.05)
            deadline = time.monotonic() + 60
            while self.child.poll() is None and time.monotonic() < deadline:
                probe.sendto(PROBE, ("127.0.0.1", self.port))
                try:
                    probe.recv(2048)
                    return self
                except socket.timeout:
                    pass
        self.stop()
        raise AssertionError(f"{self.command[0]}: {(self.folder / 'log').read_text()[-3000:]}")

    def stop(self):
        if self.child:
            self.child.kill()
            self.child.wait()


class Snmpd(Agent):
    """net-snmp's agent, with these lines of snmpd.conf."""

    def __init__(self, folder, *lines, port=None):
        super().__init__(folder, port)
        self.config = self.folder / "agent.conf"
        self.config.write_text("\n".join([f"agentaddress udp:{self.host}", *lines, ""]))
        modules = "override,pass_persist,system_mib,vacm_conf,usmConf,usmUser,snmpEngine"
        self.command = [find("snmpd"), "-f", "-Lo", "-r", "-C", "-c", self.config, "-I", modules]
        self.env = {"MIBS": "", "SNMP_PERSISTENT_DIR": str(self.folder / "state")}


class Eaton(Snmpd):
    """An ePDU with one input and two outlets, whose values can change."""

    def __init__(self, folder, watts, *lines):
        self.values = Path(folder) / "values.json"
        super().__init__(folder, f"sysobjectid .{EATON}", *lines,
                         f"pass_persist .{EATON} {sys.executable} -I {__file__} {self.values}")
        self.watts = watts
        self.set(5000)

    def set(self, watt_hours, reset_at=1):
        values = {"3.5.1.4.0.1": ("integer", self.watts), "3.5.1.5.0.1": ("gauge", watt_hours),
                  "3.5.1.6.0.1": ("counter", reset_at)}
        for outlet in (1, 2):
            values[f"6.5.1.3.0.{outlet}"] = ("integer", 100 * outlet)
            values[f"6.5.1.4.0.{outlet}"] = ("gauge", 700 * outlet)
        draft = self.values.with_suffix(".new")
        draft.write_text(json.dumps({f".{EATON}.{row}": value for row, value in values.items()}))
        draft.replace(self.values)


class Snmpsim(Agent):
    """Serves each of {name: recording} to the community of that name."""

    def __init__(self, folder, recordings):
        super().__init__(folder)
        data, cache = self.folder / "data", self.folder / "cache"
        data.mkdir()
        cache.mkdir()
        for name, recording in recordings.items():
            shutil.copyfile(recording, data / f"{name}{recording.suffix}")
        self.command = [find("snmpsimd", "snmpsim-command-responder"), f"--data-dir={data}",
                        f"--cache-dir={cache}", f"--agent-udpv4-endpoint={self.host}",
                        "--logging-method=null"]
        if os.getuid() == 0:
            self.command += [f"--process-user={pwd.getpwuid(0).pw_name}", "--process-group=root"]


def serve(path):
    """snmpd's pass_persist protocol."""
    def arcs(oid):
        return [int(arc) for arc in oid.split(".")[1:]]

    while verb := sys.stdin.readline().strip():
        if verb == "PING":
            print("PONG", flush=True)
            continue
        asked = sys.stdin.readline().strip()
        values = json.loads(Path(path).read_text())
        if verb == "getnext":
            asked = min((oid for oid in values if arcs(oid) > arcs(asked)), key=arcs, default=None)
        print(*((asked, *values[asked]) if asked in values else ["NONE"]), sep="\n", flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
