"""The workspace and its databases, through `query` and `rebuild`."""
import json
import os
import re
import shutil
import sqlite3
import unittest

from rig import wait_until
from support import ROOT, Case, scored

ALL = "SELECT * FROM attempts LEFT JOIN results USING (run) ORDER BY run"


class Store(Case):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "rackdyno-data"
        self.plan(
            {
                "name": "a",
                "command": "echo 5",
                "metrics": [{"name": "m", "script": "echo >>$RACKDYNO_PLAN_DIR/script-ran; cat"}],
            },
            scored("b", "false"),
        )
        self.first = self.answer("check", "plan.json", status=1)

    def again(self, *args, status=1):
        return self.rackdyno("check", "plan.json", *args, status=status)

    def jobs(self):
        with sqlite3.connect(self.data / "scheduler.db") as db:
            return db.execute("SELECT * FROM jobs ORDER BY campaign").fetchall()

    def test_both_databases_come_back_from_the_files_without_running_a_script(self):
        self.again()
        before = self.rows(ALL), self.jobs(), self.rows("FROM campaigns ORDER BY 1")
        (self.folder / "script-ran").unlink()
        (self.data / "results.db").write_text("junk")
        (self.data / "scheduler.db").write_text("junk" * 100)
        self.assertIn("rackdyno rebuild", self.rackdyno("query", "FROM runs", status=3).stderr)
        self.assertEqual(self.answer("rebuild")["runs"], 4)
        self.assertEqual(
            (self.rows(ALL), self.jobs(), self.rows("FROM campaigns ORDER BY 1")), before
        )
        self.assertEqual(len(before[1]), 2)
        self.assertFalse((self.folder / "script-ran").exists())

    def test_a_broken_database_costs_no_verdict_and_no_run(self):
        (self.data / "results.db").write_text("junk")
        self.assertIn("Verdict on 2 runs", self.again(status=3).stdout)
        (self.data / "results.db").unlink()
        self.assertEqual(self.rows("SELECT count(*) FROM runs"), [(4,)])

    def test_root_leaves_the_databases_to_the_owner_of_their_folder(self):
        names = ("writer.lock", "results.db", "scheduler.db")
        try:
            os.chown(self.data, 4321, 4321)
        except OSError:
            self.skipTest("only root can give a folder away")
        self.rackdyno("rebuild")
        self.assertEqual([(self.data / name).stat().st_uid for name in names], [4321] * 3)
        for link in (os.symlink, os.link):
            other = self.write(link.__name__, "")
            (self.data / "writer.lock").unlink()
            link(other, self.data / "writer.lock")
            self.rackdyno("rebuild")
            self.assertEqual(other.stat().st_uid, 0)

    def test_a_moved_workspace_opens(self):
        shutil.move(self.data, self.folder / "moved")
        self.rackdyno("rebuild", "--dir", "moved")
        self.assertEqual(self.rows("SELECT value FROM results", "--dir", "moved"), [(5,)])
        self.assertIn("no workspace", self.rackdyno("query", "FROM runs", status=2).stderr)

    def test_a_reader_does_not_block_a_campaign(self):
        os.mkfifo(self.folder / "fifo")
        reader = self.start(
            "query",
            "SELECT count(*) FROM runs, read_csv('fifo', columns={'a': 'INT'}, "
            "auto_detect=false)",
        )
        database = str(self.data / "results.db")
        fds = f"/proc/{reader.pid}/fd"
        wait_until(
            lambda: database in [os.path.realpath(f"{fds}/{fd}") for fd in os.listdir(fds)],
            "the reader has the database open",
        )
        self.again()
        self.assertIsNone(reader.poll())
        self.assertEqual(self.rows("SELECT count(*) FROM campaigns"), [(2,)])

    def test_campaigns_at_the_same_time_lose_nothing(self):
        children = [self.start("check", "plan.json") for _ in range(3)]
        self.assertEqual([child.wait(120) for child in children], [1] * 3)
        self.assertEqual(self.rows("SELECT count(*), count(DISTINCT run) FROM runs"), [(8, 8)])
        self.assertEqual(len(self.jobs()), 4)

    def test_the_databases_can_live_elsewhere_but_not_be_shared(self):
        self.again("--db-dir", "local")
        self.assertEqual(self.rows("SELECT count(*) FROM runs", "--db-dir", "local"), [(4,)])
        self.assertTrue((self.folder / "local" / "scheduler.db").exists())
        self.assertRegex((self.folder / "local" / "writer.lock").read_text(), r"process \d+ on \w")
        self.assertIn(
            "another workspace", self.again("--dir", "other", "--db-dir", "local", status=3).stderr
        )
        self.rackdyno("rebuild", "--dir", "other", "--db-dir", "local", status=2)

    def test_a_damaged_or_copied_run_is_named_and_left_out(self):
        good, failed = (self.run_folder(run) for run in self.first["runs"])
        shutil.copytree(good, good.with_name("backup"))
        (failed / "result.json").write_text('{"id": ')
        answer = self.answer("rebuild", status=2)
        self.assertEqual((answer["runs"], len(answer["damaged"])), (1, 2))

    def test_of_two_attempts_the_good_one_counts(self):
        good = self.run_folder(self.first["runs"][0])
        later = {
            **self.result(self.first["runs"][0]),
            "attempt": 2,
            "status": "failed",
            "metrics": [],
        }
        later["id"] = later["id"][:-1] + "2"
        self.write(good.with_name("1.1.2") / "result.json", later)
        self.rackdyno("rebuild")
        self.assertEqual(
            self.rows(
                "SELECT attempt, superseded FROM attempts WHERE benchmark = 'a' " "ORDER BY 1"
            ),
            [(1, False), (2, True)],
        )
        self.assertEqual(self.rows("SELECT count(*) FROM runs"), [(2,)])

    def test_everything_carries_its_format_version_and_a_newer_one_is_refused(self):
        self.assertEqual(self.rows("FROM store"), [(1,)])
        with sqlite3.connect(self.data / "scheduler.db") as db:
            self.assertEqual(db.execute("PRAGMA user_version").fetchone(), (1,))
            db.execute("PRAGMA user_version = 2")
        self.assertIn("upgrade rackdyno", self.again(status=3).stderr)
        for path in self.data.rglob("*.json"):
            self.assertEqual(json.loads(path.read_text())["format_version"], 1, path)
        for path in (
            self.run_folder(self.first["runs"][0]) / "result.json",
            self.data / "workspace.json",
        ):
            self.write(path, {**json.loads(path.read_text()), "format_version": 2})
            self.assertIn("upgrade rackdyno", self.rackdyno("rebuild", status=2).stderr)

    def test_values_keep_their_types(self):
        sql = (
            "SELECT 1 AS n, 0.1::DOUBLE AS n, NULL AS z, '=1+1' AS t, [1, 2] AS l, true AS b, "
            "TIMESTAMPTZ '2031-04-05 08:07:08+02' AS w, 'inf'::DOUBLE AS i; -- done"
        )
        self.assertEqual(
            self.rows(sql),
            [(1, 0.1, None, "=1+1", [1, 2], True, "2031-04-05T06:07:08Z", "Infinity")],
        )
        self.assertEqual(
            self.rackdyno("query", sql, "--format", "csv").stdout.splitlines()[1],
            '1,0.1,,\'=1+1,"[1,2]",true,2031-04-05T06:07:08Z,Infinity',
        )

    def test_bad_sql_is_explained_and_nothing_can_be_changed(self):
        for sql, words in (
            ("FROM run", "does not exist"),
            ("SELEC 1", "syntax"),
            ("", "statement"),
            ("DELETE FROM internal.attempt", "only read"),
        ):
            self.assertIn(words, self.rackdyno("query", sql, status=2).stderr)
        self.rackdyno("query", "COPY results TO 'out.parquet'")
        self.assertEqual(self.rows("SELECT value FROM 'out.parquet'"), [(5,)])

    def test_the_manual_names_every_column_of_every_view(self):
        documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "store.md").read_text()))
        columns = self.rows(
            "SELECT table_name, column_name FROM information_schema.columns "
            "WHERE table_schema = 'main'"
        )
        self.assertGreater(len(columns), 50)
        self.assertEqual({name for pair in columns for name in pair} - documented, set())


if __name__ == "__main__":
    unittest.main()
