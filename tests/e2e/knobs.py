"""Fake devices with knobs, for any end-to-end test. Each helper takes the running Case."""
import collections
import json
import time
from pathlib import Path

from support import BUILD, FAKE_NVML, SHARED_DATA

RACKDYNO_KNOB = BUILD / "bin" / "rackdyno-knob"
CPU = "sys/devices/system/cpu"

# Prints "score: PERF" for the clock of the first GPU that it sees. It starts no program, so put a
# `sleep` before it if the run is to have a power.
GPU_WORKLOAD = (
    'gpu=${CUDA_VISIBLE_DEVICES:-0}; gpu=${gpu%%,*}; '
    'case $gpu in GPU-*) ;; *) gpu=GPU-${SLURMD_NODENAME:-local}-$gpu ;; esac; '
    'read -r perf rest <"$FAKE_NVML_STATE/$gpu" && echo "score: $perf"')

# Prints "score: MHZ" for the limit of the first CPU.
CPU_WORKLOAD = (f'read -r khz <"$RACKDYNO_SYSROOT/{CPU}/cpufreq/policy0/scaling_max_freq" && '
                'echo "score: $((khz / 1000))"')

Card = collections.namedtuple("Card", "perf clock_mhz power_w lock_mhz limit_w capped")


def real_sweep(case, name):
    """The path of a real sweep, such as "firestarter-a100". Skips the test if it is absent."""
    path = SHARED_DATA / "sweeps" / f"{name}.csv"
    if not path.exists():
        case.skipTest(f"{path} is absent")
    return path


class FakeGpus:
    """NVIDIA GPUs whose settings all processes share, on the rig too.

    `replay` is a CSV file of clock_mhz,power_w,perf. `more` are the variables of
    tests/fakes/nvml_controls.h without their prefix: IGNORE=1, POWER_SCALE="1,1.1",
    PERF_SCALE_n7=0.9.
    """

    def __init__(self, case, count=1, replay=None, **more):
        self.folder = case.folder / "cards"
        self.folder.mkdir(exist_ok=True)
        case.env["RACKDYNO_NVML"] = str(FAKE_NVML)
        for name, value in {"STATE": self.folder, "GPUS": count, "REPLAY": replay, **more}.items():
            if value is not None:
                case.env[f"FAKE_NVML_{name}"] = str(value)

    def card(self, index=0, node="local"):
        """How the GPU runs now; `lock_mhz` is 0 if it has no lock. NVML must have shown it."""
        numbers = (self.folder / f"GPU-{node}-{index}").read_text().split()
        return Card(*map(float, numbers[:len(Card._fields)]))

    def history(self, index=0, node="local"):
        """Each setting so far: ("lock", MHz), with 0 for unlocking, or ("limit", W)."""
        path = self.folder / f"GPU-{node}-{index}.log"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(what, float(value)) for what, value in map(str.split, lines)]

    def locks(self):
        """The locks in force on every node, by UUID."""
        cards = {path.name: float(path.read_text().split()[3])
                 for path in self.folder.glob("GPU-*") if not path.suffix}
        return {uuid: lock_mhz for uuid, lock_mhz in cards.items() if lock_mhz}


def _fill(root, folder, **files):
    path = Path(root) / folder
    path.mkdir(parents=True, exist_ok=True)
    for name, value in files.items():
        (path / name).write_text(f"{value}\n")
    return path


def cpufreq(case, cpus=4, min_mhz=1000, max_mhz=3000, steps_mhz=(), boost="global", obey=True,
            root=None):
    """A policy for each CPU. `boost` is "global", "policy", "no_turbo" or None.

    scaling_cur_freq follows scaling_max_freq, or stays at the top if `obey` is false.
    """
    root = root or case.sysroot
    for cpu in range(cpus):
        policy = _fill(root, f"{CPU}/cpufreq/policy{cpu}", related_cpus=cpu, affected_cpus=cpu,
                       cpuinfo_min_freq=min_mhz * 1000, cpuinfo_max_freq=max_mhz * 1000,
                       scaling_min_freq=min_mhz * 1000, scaling_max_freq=max_mhz * 1000,
                       scaling_governor="performance")
        (policy / "scaling_cur_freq").symlink_to("scaling_max_freq" if obey else "cpuinfo_max_freq")
        (_fill(root, f"{CPU}/cpu{cpu}") / "cpufreq").symlink_to(f"../cpufreq/policy{cpu}")
        if steps_mhz:
            steps = " ".join(str(step * 1000) for step in sorted(steps_mhz, reverse=True))
            _fill(root, policy, scaling_available_frequencies=steps)
        if boost == "policy":
            _fill(root, policy, boost=1)
    if boost == "global":
        _fill(root, f"{CPU}/cpufreq", boost=1)
    if boost == "no_turbo":
        _fill(root, f"{CPU}/intel_pstate", no_turbo=0)


def uncore(case, packages=2, clusters=0, min_mhz=800, max_mhz=2400, root=None):
    """`clusters` is how many TPMI clusters each package has."""
    folders = [f"package_{package:02}_die_00" for package in range(packages)]
    for folder in folders + [f"uncore{cluster:02}" for cluster in range(packages * clusters)]:
        _fill(root or case.sysroot, f"{CPU}/intel_uncore_frequency/{folder}",
              initial_min_freq_khz=min_mhz * 1000, initial_max_freq_khz=max_mhz * 1000,
              min_freq_khz=min_mhz * 1000, max_freq_khz=max_mhz * 1000)


def rapl(case, packages=2, rated_w=250, root=None):
    """Packages with a power limit. Their energy counters stand still."""
    for package in range(packages):
        _fill(root or case.sysroot, f"sys/class/powercap/intel-rapl:{package}",
              name=f"package-{package}", enabled=1, energy_uj=0, max_energy_range_uj=262143328850,
              constraint_0_name="long_term", constraint_0_power_limit_uw=rated_w * 10**6,
              constraint_0_max_power_uw=rated_w * 10**6, constraint_1_name="short_term",
              constraint_1_power_limit_uw=rated_w * 12 * 10**5)


def amdgpu(case, count=1, continuous=True, root=None):
    """GPUs of 500 to 1700 MHz and up to 300 W. Gives their folders.

    pp_od_clk_voltage and pp_dpm_sclk gather the commands that they get, after their tables.
    """
    root = root or case.sysroot
    folders = []
    for index in range(count):
        folder = _fill(root, f"sys/class/drm/card{index}/device", vendor="0x1002", device="0x740f",
                       uevent=f"PCI_SLOT_NAME=0000:{0x10 + index:02x}:00.0", gpu_busy_percent=99,
                       unique_id=f"{0xa0 + index:x}", power_dpm_force_performance_level="auto",
                       pp_dpm_sclk="0: 500Mhz\n1: 1000Mhz\n2: 1700Mhz *")
        if continuous:
            _fill(root, folder, pp_od_clk_voltage="OD_SCLK:\n0: 500Mhz\n1: 1700Mhz\nOD_MCLK:")
        _fill(root, folder / "hwmon/hwmon0", name="amdgpu", power1_average=200 * 10**6,
              freq1_input=1700 * 10**6, power1_cap=300 * 10**6, power1_cap_min=100 * 10**6,
              power1_cap_max=300 * 10**6, power1_cap_default=300 * 10**6)
        folders.append(folder)
    return folders


def snapshot(case, root=None):
    """The text of every file of the fake /sys, to compare before and after."""
    top = Path(root or case.sysroot) / "sys"
    return {str(path.relative_to(top)): path.read_text()
            for path in top.rglob("*") if path.is_file() and not path.is_symlink()}


def journal(case, root=None):
    """The journal's entries, by name: "cpu-clock", "gpu-clock.GPU-local-0"."""
    entries = {}
    for path in (Path(root or case.sysroot) / "run/rackdyno").glob("*.json"):
        try:
            entries[path.stem] = json.loads(path.read_text())
        except FileNotFoundError:
            pass
    return entries


def guardians(case):
    """The ids of the rackdyno-knob processes that work on this test's tree."""
    mark = f"RACKDYNO_SYSROOT={case.folder}/".encode()
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "comm").read_text() == "rackdyno-knob\n" and \
                    mark in (folder / "environ").read_bytes():
                found.append(int(folder.name))
        except OSError:
            pass
    return found


def wait_restored(case, root=None, limit_s=20):
    """Waits until the journal is empty."""
    deadline = time.monotonic() + limit_s
    while journal(case, root) and time.monotonic() < deadline:
        time.sleep(0.02)
    case.assertEqual(journal(case, root), {})
