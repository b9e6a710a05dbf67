"""What the end-to-end tests share."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
BUILD = Path(os.environ.get("RACKDYNO_TEST_BUILD", ROOT / "build" / "sanitize")).resolve()
RACKDYNO = BUILD / "bin" / "rackdyno"
RACKDYNO_NODE = BUILD / "bin" / "rackdyno-node"
FAKE_NVML = BUILD / "fakes" / "libfake_nvml.so"

# Far from every status that the product gives, so that no test can take a report for one.
SANITIZER_STATUS = 99


def isolated_env():
    """Our environment, less all that could lead a test to a real cluster, GPU or workspace."""
    outside = ("SLURM", "SBATCH_", "SRUN_", "RACKDYNO_", "CUDA_", "ROCR_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outside)}
    env["ASAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}"
    env["UBSAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:print_stacktrace=1"
    return env


class Case(unittest.TestCase):
    """A test in a scratch folder, on a machine with an empty /sys, no GPU and no Slurm."""

    maxDiff = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="rackdyno-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.sysroot = self.folder / "sysroot"
        self.sysroot.mkdir()
        self.env = isolated_env()
        self.env["RACKDYNO_SYSROOT"] = str(self.sysroot)
        self.env["RACKDYNO_NVML"] = str(self.folder / "no-nvml.so")
        self.env["SLURM_CONF"] = str(self.write("no-slurm.conf", ""))

    def write(self, name, contents, executable=False):
        """Writes a file under the scratch folder; anything but text or bytes goes as JSON."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(contents, (str, bytes)):
            contents = json.dumps(contents, indent=1)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        if executable:
            path.chmod(0o755)
        return path

    def rackdyno(self, *args, status=0, program=RACKDYNO, env=None, timeout=120, **more):
        """Runs the program and checks its exit status, which may be a tuple of allowed ones."""
        done = subprocess.run([str(word) for word in (program, *args)], cwd=self.folder,
                              env={**self.env, **(env or {})}, capture_output=True, text=True,
                              timeout=timeout, check=False, **more)
        self.assertIn(done.returncode, status if isinstance(status, tuple) else (status,),
                      f"{args}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}")
        return done

    def answer(self, command, *args, **more):
        """The command's JSON answer."""
        return json.loads(self.rackdyno(command, "--format", "json", *args, **more).stdout)

    def plan(self, *benchmarks, **more):
        return self.write("plan.json", {"benchmarks": list(benchmarks), **more})

    def start(self, *args):
        """Starts the program in the background. It is killed when the test ends."""
        child = subprocess.Popen([str(word) for word in (RACKDYNO, *args)], cwd=self.folder,
                                 env=self.env, text=True, stdout=subprocess.PIPE,
                                 stderr=subprocess.PIPE)
        self.addCleanup(lambda: (child.kill(), child.communicate()))
        return child

    def rows(self, sql, *args):
        """The answer to a query, as tuples."""
        return [tuple(row.values()) for row in self.answer("query", sql, *args)["rows"]]

    def run_folder(self, run):
        return self.folder / "rackdyno-data" / "runs" / run["id"]

    def result(self, run):
        return json.loads((self.run_folder(run) / "result.json").read_text())


def scored(name, command, **more):
    """A benchmark whose command prints "score: NUMBER"."""
    metric = {"name": "score", "regex": r"score: (\S+)", "unit": "GFLOP/s", "better": "higher"}
    return {"name": name, "command": command, "metrics": [metric], **more}


def by_target(answer, benchmark):
    runs = [run for run in answer["runs"] if run["benchmark"] == benchmark]
    targets = {run["target"]: run for run in runs}
    assert len(targets) == len(runs), f"a target has several runs: {runs}"
    return targets


def values(answer, benchmark):
    return {target: run["metrics"][0]["value"] if run["metrics"] else run["status"]
            for target, run in by_target(answer, benchmark).items()}


def findings(answer):
    return [(found["kind"], found["benchmark"], found["target"]) for found in answer["findings"]]
