"""The README and the manual name only pages, headings, files, commands and options that exist."""
import re
import unittest

from helptext import commands_in
from support import RACKDYNO, RACKDYNO_NODE, ROOT, Case

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*[a-z0-9](?![\w.*-])")

# Of other programs, and of our scripts, where the text names them without their program.
FOREIGN_OPTIONS = set("""
    --deep --begin --cpu-freq --gpu-freq --enable-metrics --decode-log-interval --metrics --report
    --strip --offline
""".split())


def prose(page):
    return INDENTED.sub("", FENCED.sub("", page.read_text()))


def spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def code_lines(page):
    """The lines of its examples, and the code within its sentences."""
    text = page.read_text()
    blocks = [block for kind, block in FENCED.findall(text) if kind in ("", "sh", "console")]
    blocks += INDENTED.findall(FENCED.sub("", text))
    return "\n".join(blocks).replace("\\\n", " ").splitlines() + spans(page)


def links(page):
    """Each link within the project, as its text, its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {"".join(letter for letter in heading.lower().replace(" ", "-")
                    if letter.isalpha() or letter in "0123456789-_") for heading in headings}


class Links(unittest.TestCase):
    maxDiff = None

    def test_every_link_and_anchor_resolves(self):
        found = [(page.name, *link) for page in PAGES for link in links(page)]
        self.assertGreater(len(found), len(PAGES))
        self.assertEqual([(name, link) for name, link, path, anchor in found
                          if not path.exists() or (anchor and anchor not in anchors(path))], [])

    def test_the_index_lists_every_page(self):
        listed = {path for _, path, _ in links(DOCS / "README.md")}
        self.assertEqual([page for page in PAGES if page not in listed
                          and page.name != "README.md"], [])

    def test_the_files_that_pages_name_exist(self):
        pattern = r"(?<![\w/.-])(?:scripts|bench|packaging|examples|tests|src|web|docs)/[\w./*-]*"
        self.assertEqual([(page.name, path) for page in PAGES for line in code_lines(page)
                          for path in re.findall(pattern, line)
                          if not any(ROOT.glob(path.rstrip("./")))], [])

    def test_the_pages_that_messages_and_examples_name_exist(self):
        files = [path for folder in ("src", "packaging", "examples", "scripts")
                 for path in (ROOT / folder).rglob("*") if path.is_file()]
        self.assertEqual([(path.name, page) for path in files for page
                          in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))
                          if not (ROOT / page).exists()], [])


class Commands(Case):
    def setUp(self):
        super().setUp()
        # The completion's table has every option of every command and topic, from one run.
        self.options = {}
        for program in (RACKDYNO, RACKDYNO_NODE):
            script = self.rackdyno("completion", "bash", program=program).stdout
            self.options[program.name] = {
                key: set(OPTION.findall(words)) | {"--dir", "--db-dir"}
                for key, words in re.findall(r"^    '(.*?)'\) options='(.*?)'", script, re.M)}

    def faults(self, program, rest):
        """What is wrong with the words after a program's name."""
        known = self.options[program]
        rest = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", rest)
        words = re.split(r" (?:--|\||&&|#)(?: |$)|[;)]", f" {rest}")[0].split()
        words = words[words[:1] == ["help"]:]
        key = next(key for count in (2, 1, 0) if (key := " ".join(words[:count])) in known)
        if not key and words and re.fullmatch(r"[a-z][a-z0-9-]*", words[0]):
            return [words[0]]
        return [option for option in OPTION.findall(" ".join(words)) if option not in known[key]]

    def test_a_wrong_line_is_noticed(self):
        self.assertEqual(self.faults("rackdyno", "chekc plan.json"), ["chekc"])
        self.assertEqual(self.faults("rackdyno", "govern trial --observe"), ["--observe"])
        self.assertEqual(self.faults("rackdyno-node", "analyze"), ["analyze"])
        self.assertEqual(self.faults("rackdyno", "measure --trace t.csv -- ls --all"), [])

    def test_every_command_line_is_one_that_the_program_takes(self):
        start = r"(?:^\s*|[$(|;&] ?|sudo |srun |bin/|opt/rackdyno/)(rackdyno(?:-node)?) (.*)"
        lines = [(page.name, *found) for page in PAGES for line in code_lines(page)
                 for found in re.findall(start, line) if not found[1].startswith("health:")]
        lines += [(page.name, "rackdyno", span) for page in PAGES for span in spans(page)
                  if span.split()[0] in self.options["rackdyno"]]
        self.assertGreater(len(lines), 200)
        self.assertEqual([(*line, faults) for line in lines
                          if (faults := self.faults(*line[1:]))], [])

    def test_every_option_that_stands_alone_exists(self):
        known = FOREIGN_OPTIONS.union(*(options for program in self.options.values()
                                        for options in program.values()))
        self.assertEqual([(page.name, option) for page in PAGES for span in spans(page)
                          if span.startswith("--") for option in OPTION.findall(span)
                          if option not in known], [])

    def test_every_command_has_a_page_that_names_it(self):
        self.rackdyno("manual", "--output", "man")
        for command in commands_in(self.rackdyno("--help").stdout):
            roff = (self.folder / "man" / f"rackdyno-{command.replace(' ', '-')}.1").read_text()
            page = re.findall(r"docs/[\w-]+\.md", roff.replace("\\-", "-"))[-1]
            self.assertRegex((ROOT / page).read_text(), rf"(`|rackdyno |-node ){command}\b", page)


if __name__ == "__main__":
    unittest.main()
