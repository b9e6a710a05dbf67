"""`cmake --install` and the checks of the packages. bench/install tries the packages themselves."""
import re
import shutil
import unittest

from support import BUILD, ROOT, Case, scored


class Install(Case):
    def install(self, prefix, **env):
        self.rackdyno("--install", BUILD, "--prefix", prefix, program="cmake", env=env)

    def named_programs(self, tree):
        files = [*tree.glob("lib/systemd/system/*"), tree / "share/rackdyno/rackdyno.scrontab"]
        return {path for file in files
                for path in re.findall(r"/[^ =]*/bin/rackdyno[-a-z]*", file.read_text())}

    def test_an_installed_tree_is_whole_and_works_after_a_move(self):
        self.install("/opt/site", DESTDIR=str(self.folder / "stage"))
        tree = (self.folder / "stage/opt/site").rename(self.folder / "moved").resolve()
        names = ("rackdyno", "rackdyno-node", "rackdyno-knob")
        self.assertEqual(self.named_programs(tree), {f"/opt/site/bin/{name}" for name in names})
        recorded = (BUILD / "install_manifest.txt").read_text().splitlines()
        self.assertEqual(
            {f"/opt/site/{path.relative_to(tree)}" for path in tree.rglob("*")
             if path.is_symlink() or path.is_file()}, set(recorded))
        for name in ("man/man1/rackdyno-check.1", "man/man1/rackdyno-node.1",
                     "bash-completion/completions/rackdyno",
                     "doc/rackdyno/licenses/duckdb/LICENSE", "doc/rackdyno/licenses/echarts/NOTICE",
                     "doc/rackdyno/examples/hpl.json",
                     "doc/rackdyno/packaging/rackdyno-daemon.service"):
            self.assertGreater((tree / "share" / name).stat().st_size, 0, name)

        program = tree / "bin/rackdyno"
        loaded = self.rackdyno(program, program="ldd").stdout
        self.assertIn(f"{tree}/bin/../lib/rackdyno/libduckdb.so", loaded)
        answer = self.answer("check", self.plan(scored("a", "echo score: 42")), program=program)
        self.assertEqual(answer["runs"][0]["metrics"][0]["value"], 42)

        self.rackdyno(program=tree / "share/rackdyno/relocate")
        self.assertEqual(self.named_programs(tree), {f"{tree}/bin/{name}" for name in names})
        self.assertIn(f"export PATH={tree}/bin:/usr/local/bin:",
                      (tree / "share/rackdyno/rackdyno-health").read_text())

    def test_the_audit_names_each_file_that_an_old_system_cannot_run(self):
        audit = ROOT / "scripts/package-audit"
        source = self.write("a.c", "#include <unistd.h>\nint f(void) { return CALL(); }\n")
        library = self.write("tree/lib/rackdyno/liba.so", "")

        def build(*options):
            self.rackdyno("-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library, source, *options,
                          program="cc")

        self.assertIn("no program", self.rackdyno("tree", program=audit, status=1).stderr)
        build("-DCALL=getpid")
        self.rackdyno("tree", program=audit)
        shutil.copy(library, self.folder / "libother.so")
        build("-DCALL=gettid", "-Wl,--no-as-needed,-rpath,/elsewhere", "-L.", "-lother")
        said = self.rackdyno("tree", program=audit, status=1).stderr
        for words in ("needs GLIBC_2.30", "needs libother.so, which is not carried",
                      "looks for libraries in '/elsewhere'"):
            self.assertIn(f"lib/rackdyno/liba.so {words}", said)

    def test_an_offline_build_refuses_a_wrong_bundle_and_keeps_what_it_has(self):
        shutil.copytree(ROOT / "scripts", self.folder / "source/scripts")
        shutil.copy(ROOT / "CMakeLists.txt", self.folder / "source")
        kept = self.write("source/build/deps/duckdb/kept", "")
        self.rackdyno("czf", "other.tar.gz", self.write("duckdb/a", "").parent.name, program="tar")
        self.write("cut.tar.gz", (self.folder / "other.tar.gz").read_bytes()[:40])
        for option, words in (("--offline", "there is no bundle"),
                              ("--offline=cut.tar.gz", "cannot unpack"),
                              ("--offline=other.tar.gz", "is not the bundle of this release")):
            said = self.rackdyno(option, program=self.folder / "source/scripts/build", status=1)
            self.assertIn(words, said.stderr)
            self.assertIn("scripts/bundle-deps", said.stderr)
            self.assertEqual(list(kept.parents[1].rglob("*")), [kept.parent, kept])


if __name__ == "__main__":
    unittest.main()
