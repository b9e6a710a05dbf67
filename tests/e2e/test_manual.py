"""Man pages, read by man, and the completion, run by bash."""
import os
import re
import shlex
import shutil
import subprocess
import unittest

from helptext import commands_in
from support import RACKDYNO, RACKDYNO_NODE, Case


@unittest.skipUnless(shutil.which("man") and shutil.which("groff"), "man or groff is missing")
class ManPages(Case):
    def man(self, *args, text=None):
        done = subprocess.run(["man", "--warnings=w", *args], input=text, text=True, check=True,
                              capture_output=True,
                              env={**self.env, "MANWIDTH": "400", "LC_ALL": "C.UTF-8"})
        self.assertEqual(done.stderr, "", args)
        return done.stdout

    def test_each_command_has_a_sound_page_that_man_finds(self):
        folder = self.folder / "man" / "man1"
        expected = set()
        for program in (RACKDYNO, RACKDYNO_NODE):
            files = self.answer("manual", "--output", folder, program=program)["files"]
            names = [f"{program.name}-{command.replace(' ', '-')}"
                     for command in commands_in(self.rackdyno("--help", program=program).stdout)]
            self.assertCountEqual(files, [f"{folder}/{name}.1" for name in (program.name, *names)])
            overview = self.man("-M", folder.parent, program.name)
            for name in names:
                self.assertIn(f"{name}(1)", overview)
            expected.update(files)
        self.assertEqual(set(map(str, folder.iterdir())), expected)
        done = subprocess.run(["groff", "-man", "-ww", "-z", "-k", "-Tutf8", *sorted(expected)],
                              capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")

    def test_a_page_says_all_that_help_does_and_can_be_copied(self):
        for command in (["sweep"], ["green500"], ["govern", "trial"], ["probe", "disk"]):
            named = command[:1] if command[0] == "probe" else command
            page = self.man("-l", "-", text=self.rackdyno("manual", *named).stdout)
            page = " ".join(page.split())
            text = self.rackdyno(*command, "--help").stdout
            options, example = re.search(r"(?s)Options:\n(.*)\nExample:\n(.*?)\n\n", text).groups()
            for entry in (*re.split(r"\n(?=  --)", options), example):
                self.assertIn(" ".join(entry.split()), page)

    def test_bad_usage(self):
        self.write("file", "")
        for args, status, words in ((["chekc"], 2, "did you mean 'check'?"),
                                    (["job"], 2, "unknown command"),
                                    (["--output="], 2, "empty"),
                                    (["--format=json"], 2, "--output"),
                                    (["--output", "file/man1"], (2, 3), "file")):
            self.assertIn(words, self.rackdyno("manual", *args, status=status).stderr)


class Completion(Case):
    def offers(self, *lines, program=RACKDYNO):
        """What Tab offers at the end of each line; "+default" is bash's own list of files."""
        script = self.rackdyno("completion", "bash", program=program).stdout
        script += 'set -u; compopt() { echo -n "+$2 "; }\n'
        script += f"function=$(complete -p {program.name} | cut -d' ' -f3)\n"
        for line in lines:
            words = [program.name, *re.findall(r"[=:]|[^ =:]+", line)]
            words += [""] * (not line or line.endswith(" "))
            script += (f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
                       '$function; echo "${COMPREPLY[*]-}"\n')
        done = subprocess.run(["bash", "--norc"], input=script, capture_output=True, text=True,
                              check=True, cwd=self.folder, env=self.env)
        self.assertEqual(done.stderr, "")
        return [set(line.split()) for line in done.stdout.splitlines()]

    def test_what_tab_offers(self):
        cases = {
            "che": "check",
            "jo": "",
            "help che": "check",
            "--dir check ana": "analyze",
            "--dir ": "+dirnames",
            "govern ": "simulate trial characterise +default",
            "govern simulate --tra": "--trace --traffic",
            "govern simulate --trace ": "+default",
            "govern --mode ": "conservative standard predictive",
            "govern --mode=": "conservative standard predictive",
            "govern --mode=pre": "predictive",
            "govern --mode=standard --obs": "--observe",
            "govern --engine-metrics http://localhost:8000 --obs": "--observe",
            "check --dry-run ": "+default",
            "check --repeat ": "",
            "check --scheduler ": "local slurm",
            "fit --objective ed": "edp ed2p",
            "check plan.json --dry": "--dry-run",
            "check --format ": "text json csv",
            "rebuild --format ": "text json",
            "probe gpu-": "gpu-gemm gpu-triad +default",
            "probe --format json triad --dur": "--duration",
            "knob re": "restore +default",
            "knob set re": "+default",
            "manual gre": "green500 +default",
            "measure -- mkfif": "mkfifo",
            "measure ls --he": "+default",
            "sweep -- ls --he": "+default",
        }
        self.assertEqual(dict(zip(cases, self.offers(*cases))),
                         {line: set(words.split()) for line, words in cases.items()})

    def test_it_offers_what_help_lists(self):
        for program in (RACKDYNO, RACKDYNO_NODE):
            commands = commands_in(self.rackdyno("--help", program=program).stdout)
            text = self.rackdyno("measure", "--help", program=program).stdout
            self.assertEqual(self.offers("", "measure --", program=program),
                             [{command.split()[0] for command in commands},
                              set(re.findall(r"^  (--\S+)", text, re.M))])

    def test_it_offers_every_knob(self):
        hint = self.rackdyno("sweep", "--knob", "?", "--", "true", status=2).stderr
        self.assertEqual(self.offers("sweep --knob "),
                         [set(hint.split("choose from ")[1].strip().split(", "))])

    def test_tab_in_a_real_terminal(self):
        self.write("plan one.json", "")
        self.write("workspace/file", "")
        self.write("worksheet", "")
        script = self.rackdyno("completion", "bash").stdout
        startup = self.write("bashrc", script + 'rackdyno() { (IFS="|"; echo "$*" >>typed); }\n')
        keyboard, terminal = os.openpty()
        for end in (keyboard, terminal):
            self.addCleanup(os.close, end)
        os.write(keyboard, b"rackdyno chec\tpla\t--dry\t--dir wor\t\n"
                           b"rackdyno gov\ttri\t--mode=pre\t\nexit\n")
        subprocess.run(["bash", "--rcfile", startup, "-i"], stdin=terminal, stdout=terminal,
                       stderr=terminal, cwd=self.folder, start_new_session=True, timeout=60,
                       env={"PATH": os.environ["PATH"], "HOME": str(self.folder), "TERM": "dumb",
                            "INPUTRC": os.devnull}, check=True)
        self.assertEqual((self.folder / "typed").read_text().splitlines(),
                         ["check|plan one.json|--dry-run|--dir|workspace/",
                          "govern|trial|--mode=predictive"])

    def test_other_shells_are_refused(self):
        self.assertIn("only for bash", self.rackdyno("completion", "fish", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
