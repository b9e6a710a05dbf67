"""Real benchmarks on the Slurm rig, read by the parsers, and the example plans."""
import json
import re
import shutil

from rig import RigCase
from support import ROOT, by_target

EXAMPLES = ROOT / "examples"
# Open MPI may use nothing but memory and loopback.
MPI = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo",
       "OPENBLAS_NUM_THREADS": 1}
WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
SOL 216
"""


class RealBenchmarks(RigCase):
    def need(self, program):
        if not shutil.which(program):
            self.skipTest(f"{program} is not installed")

    def run_once(self, benchmark, status=0):
        """The result, and the output that was parsed."""
        answer = self.answer("check", self.plan({"name": "real", **benchmark}, nodes="n1"),
                             status=status)
        run = by_target(answer, "real")["n1"]
        name = "output.txt" if "output_file" in benchmark else "stdout.txt"
        return self.result(run), (self.run_folder(run) / name).read_text()

    def assert_headline(self, result, name, unit, value, share):
        headline = result["metrics"][0]
        self.assertEqual((headline["name"], headline["unit"]), (name, unit))
        self.assertAlmostEqual(headline["value"], value, delta=value * share)

    def test_fio_in_both_formats(self):
        self.need("fio")
        result, output = self.run_once({
            "command": "fio --name=a --size=1m --rw=randrw --numjobs=2 --time_based "
                       "--runtime=300ms --unlink=1 --output-format=normal,json", "parser": "fio"})
        # The text gives the group's totals, and the JSON, which was parsed, only those of its jobs.
        text = re.sub(r"(?ms)^\{$.*^\}$", "", output)
        total = self.answer("extract", "--parser", "fio", "-", input=text)["metrics"][0]["value"]
        self.assert_headline(result, "bandwidth", "GB/s", total, 0.02)
        jobs = json.loads(re.search(r"(?ms)^\{$.*^\}$", output)[0])["jobs"]
        moved = sum(job[way]["io_bytes"] for job in jobs for way in ("read", "write"))
        longest_ms = max(job[way]["runtime"] for job in jobs for way in ("read", "write"))
        self.assert_headline(result, "bandwidth", "GB/s", moved / longest_ms / 1e6, 0.001)

    def hpcc(self, threshold, status):
        self.need("hpcc")
        settings = (EXAMPLES / "HPL.dat").read_text().replace("20000 ", "300 ")
        settings = settings.replace("2         Q", "1 Q").replace("6         write", "8 write")
        self.write("hpccinf.txt", settings.replace("16.0", threshold) + "#\n0\n1\n0\n1\n")
        return self.run_once({"inputs": ["hpccinf.txt"], "env": MPI, "parser": "hpl",
                              "command": "srun --mpi=pmix hpcc", "output_file": "hpccoutf.txt"},
                             status)

    def test_hpl_inside_hpcc(self):
        result, output = self.hpcc("16.0", 0)
        summary_tflops = float(re.search(r"HPL_Tflops=(\S+)", output)[1])
        self.assert_headline(result, "rmax", "GFLOP/s", summary_tflops * 1000, 0.001)
        self.assertEqual((result["details"]["n"], result["details"]["residual"]), (300, "PASSED"))

    def test_hpl_that_fails_its_residual_check(self):
        result, _ = self.hpcc("1e-9", 1)
        self.assertEqual((result["status"], result["metrics"]), ("failed", []))
        self.assertIn("residual check FAILED", result["reason"])

    def test_gromacs(self):
        self.need("gmx")
        self.write("topol.top", WATER)
        self.write("md.mdp", "nsteps=50\ndt=0.001\nrcoulomb=0.7\nrvdw=0.7\ncoulombtype=PME\n")
        result, output = self.run_once({
            "inputs": ["topol.top", "md.mdp"], "cpus_per_task": 1, "parser": "gromacs",
            "setup": ["gmx grompp -f md.mdp -c /usr/share/gromacs/top/spc216.gro"],
            "command": "gmx mdrun -nt 1 -pin off", "output_file": "md.log"})
        printed = float(re.search(r"Performance: +(\S+)", output)[1])
        self.assert_headline(result, "performance", "ns/day", printed, 0)

    def test_each_example_can_be_placed(self):
        not_plans = {EXAMPLES / "site.json", EXAMPLES / "green500.json"}
        plans = sorted(set(EXAMPLES.glob("*.json")) - not_plans)
        self.assertGreaterEqual(len(plans), 10)
        for plan in plans:
            with self.subTest(plan.name):
                done = self.rackdyno("check", plan, "--dry-run")
                for benchmark in json.loads(plan.read_text())["benchmarks"]:
                    self.assertIn(benchmark["name"], done.stdout)
