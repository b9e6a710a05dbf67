"""A workspace of each release opens whole, and its flags and JSON keys still work.

scripts/release-fixture makes them.
"""
import json
import math
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing

from browser import BrowserCase
from helptext import usages_in
from support import BUILD, ROOT, Case

FIXTURES = sorted((ROOT / "tests" / "releases").glob("*.tar.xz"))


def ids(findings):
    return sorted(finding["id"] for finding in findings)


def unpack(case, fixture):
    """Gives the release's answers."""
    shutil.rmtree(case.folder / "rackdyno-data", ignore_errors=True)
    subprocess.run(["tar", "-xf", fixture], cwd=case.folder, check=True)
    return json.loads((case.folder / "answers.json").read_text())


def losses(then, now, place):
    """Where an answer lacks what the release gave. Keys may be added, and sentences reworded."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from losses(value, now.get(key, ...), f"{place}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now)):
            yield from losses(*pair, f"{place}[{index}]")
    elif isinstance(then, float) and isinstance(now, float):
        if not math.isclose(then, now, rel_tol=1e-6, abs_tol=1e-6):
            yield f"{place}: {then} is now {now}"
    elif then != now and not (isinstance(then, str) and isinstance(now, str)
                              and (" " in then or then.startswith("/"))):
        yield f"{place}: {then} is now {now}"


class Releases(Case):
    def jobs(self):
        with closing(sqlite3.connect(self.folder / "rackdyno-data" / "scheduler.db")) as db:
            return db.execute("SELECT campaign, job, state, token FROM jobs ORDER BY 1").fetchall()

    def assert_answers(self, then):
        """Every column that the release had gives the same rows, and so do the findings."""
        views = {name: view for name, view in then["views"].items() if name != "store"}
        # One query for all, since opening the database is what takes the time.
        selects = (f"SELECT '{name}' AS view_name, "
                   + ", ".join(f'"{column}" AS "{name}.{column}"' for column in view["columns"])
                   + f" FROM {name}" for name, view in views.items())
        rows = self.answer("query", " UNION ALL BY NAME ".join(selects))["rows"]
        for name, view in views.items():
            self.assertCountEqual([{column: row[f"{name}.{column}"] for column in view["columns"]}
                                   for row in rows if row["view_name"] == name], view["rows"], name)
        now = self.answer("analyze", status=1)
        for key in ("findings", "acknowledged"):
            self.assertTrue(then["analyze"][key])
            self.assertEqual(ids(now[key]), ids(then["analyze"][key]))

    def test_each_gives_its_answers_as_it_is_and_after_archive_and_rebuild(self):
        self.assertTrue(FIXTURES)
        for fixture in FIXTURES:
            with self.subTest(fixture.name):
                then = unpack(self, fixture)
                jobs = self.jobs()
                self.assert_answers(then)
                for asked in then.get("asked", ()):
                    now = self.rackdyno("--format", "json", *asked["args"])
                    self.assertEqual(
                        list(losses(asked["answer"], json.loads(now.stdout), asked["args"][0])), [])
                self.rackdyno("archive")
                self.assertEqual({path.suffix for path in self.folder.glob("*/runs/*")}, {".zst"})
                self.rackdyno("rebuild")
                self.assert_answers(then)
                self.assertEqual(self.jobs(), jobs)

    def test_every_command_flag_and_choice_is_still_there(self):
        compared = 0
        for fixture in FIXTURES:
            for name, then in unpack(self, fixture).get("usages", {}).items():
                script = self.rackdyno("completion", "bash", program=BUILD / "bin" / name).stdout
                self.assertEqual(set(then) - set(usages_in(script)), set(), fixture.name)
                compared += len(then)
        self.assertGreater(compared, 500)

    def test_a_new_campaign_joins_the_history_in_the_old_databases(self):
        for fixture in FIXTURES:
            with self.subTest(fixture.name):
                unpack(self, fixture)
                before = len(self.jobs())
                self.rackdyno("check", "plan.json", status=(0, 1))
                self.assertEqual(len(self.jobs()), before + 1)
                self.assertEqual(
                    self.rows("SELECT list(value ORDER BY results.time), count(DISTINCT definition)"
                              " FROM results JOIN wall_power USING (run)"
                              " WHERE results.benchmark = 'solver'"),
                    [([100, 101.5, 101.5], 1)],
                )


class Report(BrowserCase):
    def test_it_shows_all_that_a_release_saved(self):
        opened = 0
        for fixture in FIXTURES:
            if sections := unpack(self, fixture).get("sections"):
                opened += 1
                self.open_report()
                self.assertEqual(self.browser.eval("report.notes"), [], fixture.name)
                self.assertEqual({name: self.browser.eval(f"report.sections.{name}.length")
                                  for name in sections}, sections, fixture.name)
        self.assertGreater(opened, 0)


if __name__ == "__main__":
    unittest.main()
