"""A workspace of each release opens whole. scripts/release-fixture makes them."""
import json
import shutil
import sqlite3
import subprocess
import unittest
from contextlib import closing

from support import ROOT, Case

FIXTURES = sorted((ROOT / "tests" / "releases").glob("*.tar.xz"))


def ids(findings):
    return sorted(finding["id"] for finding in findings)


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
                shutil.rmtree(self.folder / "rackdyno-data", ignore_errors=True)
                subprocess.run(["tar", "-xf", fixture], cwd=self.folder, check=True)
                then = json.loads((self.folder / "answers.json").read_text())
                jobs = self.jobs()
                self.assert_answers(then)
                self.assertEqual(len(self.answer("archive")["campaigns"]), 2)
                self.rackdyno("rebuild")
                self.assert_answers(then)
                self.assertEqual(self.jobs(), jobs)

    def test_a_new_campaign_joins_the_history_in_the_old_databases(self):
        for fixture in FIXTURES:
            with self.subTest(fixture.name):
                shutil.rmtree(self.folder / "rackdyno-data", ignore_errors=True)
                subprocess.run(["tar", "-xf", fixture], cwd=self.folder, check=True)
                self.rackdyno("check", "plan.json", status=(0, 1))
                self.assertEqual(len(self.jobs()), 3)
                self.assertEqual(
                    self.rows("SELECT list(value ORDER BY results.time), count(DISTINCT definition)"
                              " FROM results JOIN wall_power USING (run)"),
                    [([100, 101.5, 101.5], 1)],
                )


if __name__ == "__main__":
    unittest.main()
