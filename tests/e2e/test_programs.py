"""The programs as wholes: their help, what they link, and the layers of their source."""
import collections
import re
import subprocess
import unittest

from helptext import commands_in
from support import BUILD, RACKDYNO, RACKDYNO_NODE, ROOT, Case

LAYERS = [
    "base",
    "output analysis parser device",
    "meter knob probe",
    "job governor",
    "archive",
    "plan scheduler store table",
    "diagnosis site serving",
    "campaign",
    "sweep",
    "report",
    "demo",
    "cli",
]


class Programs(Case):
    def test_the_node_program_needs_only_the_c_library(self):
        program = ROOT / "build" / "bin" / "rackdyno-node"
        if not program.exists():
            self.skipTest("scripts/build has not been run")
        listing = subprocess.run(
            ["ldd", program], capture_output=True, text=True, check=True
        ).stdout
        names = {line.split()[0].split("/")[-1].split(".so")[0] for line in listing.splitlines()}
        self.assertIn("libc", names)
        self.assertEqual(
            {name for name in names if not name.startswith(("ld-linux", "linux-vdso"))}
            - {"libc", "libm", "libdl", "libpthread", "librt"},
            set(),
        )

    def test_no_two_layers_define_one_name(self):
        # The linker would take whichever it met first, and say nothing.
        listing = subprocess.run(["nm", "--extern-only", "--defined-only", *BUILD.glob("lib*.a")],
                                 capture_output=True, text=True, check=True).stdout
        counts = collections.Counter(re.findall(r"^\w+ [TDRB] (\w+)$", listing, re.M))
        self.assertIn("cli_main", counts)
        self.assertEqual([name for name, count in counts.items() if count > 1], [])

    def test_every_command_has_help_with_an_example(self):
        for program in (RACKDYNO, RACKDYNO_NODE):
            listing = self.rackdyno("--help", program=program).stdout
            commands = commands_in(listing)
            self.assertIn("measure", commands)
            self.assertNotIn("Other commands", listing, "give it a group in src/cli/catalog.c")
            for command in commands:
                text = self.rackdyno(*command.split(), "--help", program=program).stdout
                self.assertIn(f"Example:\n  {program.name} {command}", text)
                self.assertLessEqual(max(map(len, text.splitlines())), 100, text)

    def test_bad_usage_names_the_near_miss(self):
        for args, words in (
            (["chekc"], "did you mean 'check'?"),
            (["check", "--dryrun"], "did you mean '--dry-run'?"),
            (["check", "--repeat"], "needs a value"),
            (["check", "--repeat", "0"], "at least 1"),
            (["check", "--fail-on", "outliers"], "did you mean 'outlier'?"),
            (["check", "a", "b"], "does not expect 'b'"),
            (["query"], "needs SQL"),
            (["rebuild", "--format=csv"], "not csv"),
            ([], "Usage"),
        ):
            self.assertIn(words, self.rackdyno(*args, status=2).stderr)

    def test_watts_and_percentages_may_carry_their_unit(self):
        plan = ("plan", "--level", "1", "--nodes", "n[1-400]", "--seed", "1", "--margin")
        bare, with_unit, other = (self.answer("green500", *plan, pct) for pct in ("0.5", "0.5%", 3))
        self.assertEqual(bare, with_unit)
        self.assertNotEqual(bare, other)
        done = self.rackdyno("govern", "simulate", "--power-limit", "3kW", status=2)
        self.assertIn("write it as 5 or 5W", done.stderr)

    def test_includes_point_down_the_layers(self):
        level = {folder: i for i, row in enumerate(LAYERS) for folder in row.split()}
        for path in (ROOT / "src").glob("*/*"):
            for folder in re.findall(r'^#include "(\w+)/', path.read_text(), re.M):
                self.assertLessEqual(level[folder], level[path.parent.name], path)


if __name__ == "__main__":
    unittest.main()
