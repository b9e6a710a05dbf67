"""A simulated BMC and a real Prometheus server, each on loopback until the clean-up runs."""
import os
import socket
import subprocess
import time
import urllib.error
import urllib.request

from support import BUILD

IPMI_USER, IPMI_PASSWORD = "watcher", "ipm1#\\Secret"
PROMETHEUS_USER, PROMETHEUS_PASSWORD = "reader", "pr0metheusSecret"
PROMETHEUS_BCRYPT = "$2b$04$ua.oLz6oXzo29s6lIoi.w.zHWbrqgb1la5uDi.fhLZRXNZa1mPD0O"


def free_port(kind):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def serve(command, folder, add_cleanup, is_ready):
    log = folder / "log"
    with log.open("w") as output:
        child = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output,
                                 stderr=output)
    add_cleanup(lambda: (child.kill(), child.wait()))
    deadline = time.monotonic() + 60
    while not is_ready():
        assert child.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.05)


def sensor_record(number, name):
    """The lines that make a sensor of 2 W a step, which is fed from the file of its name."""
    body = bytearray(42)
    body[0:9] = 0x20, 0, number, 7, 1, 0x45, 0, 0x0b, 1  # its owner, place and type
    body[16], body[19], body[29] = 6, 2, 0xff  # watts, the step and the highest count
    body += bytes([0xc0 | len(name)]) + name.encode()
    record = " ".join(hex(byte) for byte in bytes([0, 0, 0x51, 1, len(body)]) + body)
    return [f'sensor_add 0x20 0 {number} 0x0b 1 poll 50 file "{name}" div=2',
            f"sensor_set_event_support 0x20 0 {number} enable scanning none" + f" {0:015}" * 4,
            f"main_sdr_add 0x20 {record}"]


def start_bmc(folder, add_cleanup, dcmi=None, sensors=None):
    """Starts ipmi_sim, and gives its HOST:PORT. `dcmi` is what fakes/fake_dcmi.c reads."""
    (folder / "state").mkdir(parents=True)
    port = free_port(socket.SOCK_DGRAM)
    if dcmi:
        (folder / "dcmi").write_text(dcmi)
    commands = ["mc_setbmc 0x20", "mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02",
                "sel_enable 0x20 1000 0x0a"]
    for number, (name, watts) in enumerate((sensors or {}).items(), 1):
        (folder / name).write_text(f"{watts}\n")
        commands += sensor_record(number, name)
    (folder / "commands").write_text("\n".join([*commands, "mc_enable 0x20\n"]))
    levels = [f"allowed_auths_{level} md5" for level in ("callback", "user", "operator", "admin")]
    (folder / "lan.conf").write_text("\n".join([
        'name "bmc"', "set_working_mc 0x20", "startlan 1", f"addr 127.0.0.1 {port}",
        "priv_limit admin", *levels, f"guid {'a1' * 16}", "endlan",
        f'user 2 true "{IPMI_USER}" "{IPMI_PASSWORD}" admin 30 md5',
        f'loadlib "{BUILD}/fakes/libfake_dcmi.so" "dcmi"\n']))

    def is_ready():
        with open("/proc/net/udp", encoding="ascii") as sockets:
            return f"0100007F:{port:04X}" in sockets.read()

    serve(["ipmi_sim", "-n", "-c", "lan.conf", "-f", "commands", "-s", "state"], folder,
          add_cleanup, is_ready)
    return f"127.0.0.1:{port}"


def start_prometheus(folder, add_cleanup, series, *flags):
    """Gives the URL of a server that holds `series`, each a list of (seconds, value)."""
    folder.mkdir()
    lines = [f"{name} {value} {seconds}\n" for name, samples in series.items()
             for seconds, value in samples]
    (folder / "samples").write_text("".join(lines) + "# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", "samples", "data"],
                   cwd=folder, check=True, capture_output=True,
                   env={**os.environ, "TMPDIR": str(folder)})
    (folder / "prometheus.yml").write_text("{}\n")
    (folder / "web.yml").write_text(
        f"basic_auth_users: {{{PROMETHEUS_USER}: '{PROMETHEUS_BCRYPT}'}}\n")
    address = f"127.0.0.1:{free_port(socket.SOCK_STREAM)}"
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    passwords.add_password(None, f"http://{address}", PROMETHEUS_USER, PROMETHEUS_PASSWORD, True)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                         urllib.request.HTTPBasicAuthHandler(passwords))

    def is_ready():
        try:
            opener.open(f"http://{address}/-/ready", timeout=10).close()
        except urllib.error.URLError:
            return False
        return True

    serve(["prometheus", "--config.file=prometheus.yml", "--web.config.file=web.yml",
           "--storage.tsdb.path=data", f"--web.listen-address={address}", *flags], folder,
          add_cleanup, is_ready)
    return f"http://{address}"
