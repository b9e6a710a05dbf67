"""`archive`, `export`, and a store on a shared file system. tests/unit/test_archive.c kills it."""
import csv
import ctypes
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import unittest

from support import RACKDYNO, Case, scored

ALL = "SELECT * FROM attempts LEFT JOIN results USING (run) ORDER BY run"
ODD_FILES = r"""mkdir empty; ln -s gone link; printf '\0\377' >"é \$(x)"; """


def tree(folder):
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink()
        else path.is_dir() or (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
    }


def number_in(database, sql):
    """Asks DuckDB itself, as a dashboard would."""
    libraries = subprocess.check_output(["ldd", RACKDYNO], text=True)
    duckdb = ctypes.CDLL(re.search(r"libduckdb\S* => (.*) \(", libraries)[1])
    opened, connection = ctypes.c_void_p(), ctypes.c_void_p()
    result = ctypes.create_string_buffer(256)
    assert duckdb.duckdb_open(bytes(database), ctypes.byref(opened)) == 0
    assert duckdb.duckdb_connect(opened, ctypes.byref(connection)) == 0
    assert duckdb.duckdb_query(connection, sql.encode(), result) == 0
    number = duckdb.duckdb_value_int32(result, ctypes.c_uint64(0), ctypes.c_uint64(0))
    duckdb.duckdb_destroy_result(result)
    duckdb.duckdb_disconnect(ctypes.byref(connection))
    duckdb.duckdb_close(ctypes.byref(opened))
    return number


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))


class Campaign(Case):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "rackdyno-data"
        self.runs = self.data / "runs"
        self.write("sysroot/proc/sys/kernel/osrelease", "6.1.0\n")
        self.plan(scored("a", ODD_FILES + "echo score: 5"), scored("b", "echo oops >&2; false"),
                  cluster="lab")
        self.first = self.answer("check", "plan.json", status=1)
        self.campaign = self.first["campaign"]
        self.good, self.bad = (run["id"] for run in self.first["runs"])
        self.archive = self.runs / f"{self.campaign}.tar.zst"


class Archive(Campaign):
    def test_every_reader_and_tar_give_what_the_folders_held(self):
        files, rows, shown = tree(self.runs), self.rows(ALL), self.answer("show", self.good)
        self.rackdyno("archive", status=3, preexec_fn=small_disk)
        self.assertEqual(tree(self.runs), files)
        self.assertEqual(self.answer("archive", "--older-than", "1h")["campaigns"], [])
        finished = self.data / "campaigns" / self.campaign / "finished.json"
        finished.rename(self.folder / "finished")
        self.assertEqual(self.answer("archive")["unfinished"], [self.campaign])
        self.assertIn("not finished",
                      self.rackdyno("archive", "last", "--older-than", "1h", status=2).stderr)
        (self.folder / "finished").rename(finished)
        (report,) = self.answer("archive")["campaigns"]
        self.assertEqual((report["made"], report["files_left"]), (True, 0))
        self.assertEqual(list(self.runs.iterdir()), [self.archive])
        self.assertIn("already", self.rackdyno("archive", self.campaign[:15]).stdout)

        self.rackdyno("rebuild")
        self.assertEqual(self.rows(ALL), rows)
        shown["run"].update(folder=None, archive=str(self.archive))
        self.assertEqual(self.answer("show", self.good), shown)
        self.assertEqual(self.rackdyno("show", self.bad, "--file", "stderr.txt").stdout, "oops\n")
        self.assertIn("stdout.txt",
                      self.rackdyno("show", self.bad, "--file", "stdout", status=2).stderr)
        differences = self.rackdyno("state", "diff", self.good, self.runs / self.bad, status=1)
        self.assertIn("program.mkdir.sha256", differences.stdout)
        unpacked = self.folder / "unpacked"
        unpacked.mkdir()
        subprocess.run(["tar", "-xpf", self.archive, "-C", unpacked], check=True)
        self.assertEqual(tree(unpacked), files)

        # A release that knows no archives refuses any version but 1.
        marker = json.loads((self.data / "workspace.json").read_text())
        self.assertEqual((marker["format_version"], marker["needs"]), (2, ["archives"]))
        self.archive.write_bytes(self.archive.read_bytes()[:-1])
        self.assertIn("is damaged", self.rackdyno("rebuild", status=2).stderr)
        for newer in ({"needs": ["archives", "shards"]}, {"format_version": 3}):
            self.write(self.data / "workspace.json", {**marker, **newer})
            self.assertIn("upgrade rackdyno", self.rackdyno("rebuild", status=2).stderr)


class Export(Campaign):
    def archive_without_the_bad_run(self):
        """It comes late, as on NFS, which is pointed out."""
        self.write("sysroot/proc/mounts",
                   f"a / ext4 rw 0 0\nb:/c {self.data.resolve()} nfs4 rw 0 0\n")
        hidden = shutil.move(self.runs / self.bad, self.folder / "hidden")
        self.assertRegex(self.rackdyno("rebuild").stderr, "on NFS.*--db-dir")
        self.rackdyno("archive")
        path = hidden / "result.json"
        self.write(path, {**json.loads(path.read_text()), "reason": "=1+1"})
        shutil.move(hidden, self.runs / self.bad)

    def test_each_kind_holds_archived_and_late_runs_and_a_failure_leaves_the_old_file(self):
        good = self.result({"id": self.good})
        self.archive_without_the_bad_run()
        name = "it's $(out)"
        self.assertEqual(self.answer("export", f"{name}.parquet")["rows"], {"results": 1})
        read = self.rackdyno("query", "SELECT run, value::INT FROM 'it''s $(out).parquet'",
                             "--format", "csv", "--db-dir", "local")
        self.assertEqual(read.stdout.splitlines()[1:], [f"{self.good},5"])
        self.assertNotIn("NFS", read.stderr)

        self.rackdyno("export", "runs.csv", "--view", "runs")
        with open(self.folder / "runs.csv", newline="") as file:
            rows = {row["run"]: row for row in csv.DictReader(file)}
        self.assertEqual((rows[self.bad]["reason"], rows[self.good]["energy_j"]), ("'=1+1", ""))
        self.assertEqual(rows[self.good]["time"], good["time"])

        snapshot = self.write("out/all.duckdb", "old")
        snapshot.chmod(0o640)
        self.rackdyno("export", snapshot, status=3, preexec_fn=small_disk)
        with open(snapshot) as reader:
            counts = self.answer("export", snapshot)["rows"]
            self.assertEqual(reader.read(), "old")
        self.assertEqual((counts["runs"], counts["wall_power"], counts["store"]), (2, 2, 1))
        self.assertEqual(list(snapshot.parent.iterdir()), [snapshot])
        self.assertEqual(snapshot.stat().st_mode & 0o777, 0o640)
        self.assertEqual(number_in(snapshot, "SELECT sum(value) FROM results"), 5)
        verdict = self.write("verdict.xml", "old")
        verdict.chmod(0o604)
        self.rackdyno("export", verdict)
        self.assertEqual(verdict.stat().st_mode & 0o777, 0o604)
        drop = self.write("drop/verdict.xml", "old").parent
        drop.chmod(0o300)
        bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
        self.rackdyno(*bound, RACKDYNO, "export", drop / "verdict.xml", program="env")
        self.assertIn("<testsuite", (drop / "verdict.xml").read_text())

        for args, words in (
            (["out.xlsx"], "--as"),
            (["out.csv", "--view", "run"], "runs"),
            (["nowhere/out.csv"], "no folder"),
            (["rackdyno-data/results.db"], "workspace's own"),
        ):
            self.assertIn(words, self.rackdyno("export", *args, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
