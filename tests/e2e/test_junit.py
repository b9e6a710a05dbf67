"""JUnit XML, from `check`, `resume` and `export`."""
import shutil
import time
import unittest
from xml.etree import ElementTree

from support import Case, scored


def limited(name, command, **more):
    return scored(name, command, expect={"min": 10}, **more)


class JUnit(Case):
    def read(self, name="out.xml"):
        """Each suite's last case. It also holds the totals against the cases."""
        root = ElementTree.parse(self.folder / name).getroot()
        for node in (root, *root):
            for total, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"),
                               ("skipped", "skipped")):
                self.assertEqual(int(node.get(total)), len(list(node.iter(tag))))
        return {suite.get("name"): suite.findall("testcase")[-1] for suite in root}

    def outcomes(self, name="out.xml"):
        return {suite: "".join(part.tag for part in case if part.tag != "system-out") or "passed"
                for suite, case in self.read(name).items()}

    def test_only_what_is_shown_healthy_passes(self):
        plan = self.plan(
            limited("good", "echo score: 12"), limited("slow", "echo score: 9"),
            scored("alone", "echo score: 5"),
            limited("noisy",
                    r"printf ']]></failure><a b=\042&\001\033[0m\377\357\277\276'; exit 1"),
            cluster="lab")
        answer = self.answer("check", plan, "--junit", "out.xml", status=1)
        expected = {"good": "passed", "slow": "failure", "alone": "skipped", "noisy": "failure"}
        self.assertEqual(self.outcomes(), expected)
        cases = self.read()
        self.assertEqual((cases["good"].get("classname"), cases["good"].get("name")),
                         ("lab.good", answer["runs"][0]["target"]))
        self.assertIn("score 12 GFLOP/s", cases["good"].findtext("system-out"))
        self.assertEqual(cases["slow"][0].get("message"),
                         "expectation: score is 9 GFLOP/s, below the expected minimum of 10")
        self.assertIn(']]></failure><a b="&??[0m??', cases["noisy"][0].text)

        plan.unlink()
        self.assertEqual(self.answer("export", "later.xml")["campaign"], answer["campaign"])
        self.assertEqual((self.folder / "later.xml").read_text(),
                         (self.folder / "out.xml").read_text())

        [slow] = [found for found in answer["findings"] if found["benchmark"] == "slow"]
        reason = 'ticket "7" <b>&\nsecond line'
        self.rackdyno("ack", slow["id"], "--until", "7d", "--reason", reason)
        self.rackdyno("resume", "--junit", "out.xml", status=1)
        self.assertEqual(self.outcomes(), {**expected, "slow": "skipped"})
        self.assertIn(reason, self.read()["slow"][0].text)

        shutil.rmtree(self.folder / "rackdyno-data" / "runs" / answer["campaign"] / "noisy")
        self.rackdyno("export", "out.xml", "--campaign", "last")
        self.assertEqual(self.outcomes()["(check)"], "error")

    def test_a_check_that_stops_early_passes_nothing_that_it_left(self):
        begun = self.folder / "begun"
        check = self.start("check", "--junit", "out.xml", self.plan(
            limited("first", "echo score: 12"), limited("second", f"touch {begun}; sleep 100"),
            limited("third", "echo score: 12"), {"name": "typo", "comand": "true"}))
        while not begun.exists():
            self.assertIsNone(check.poll())
            time.sleep(0.02)
        self.assertEqual(self.outcomes(), {"(check)": "error"})
        self.rackdyno("export", "meanwhile.xml")
        self.assertEqual(self.outcomes("meanwhile.xml"),
                         {"(check)": "error", "first": "passed", "typo": "error"})
        check.terminate()
        self.assertEqual(check.wait(120), 3)
        self.assertEqual(self.outcomes(), {"(check)": "error", "first": "passed", "second": "error",
                                           "third": "error", "typo": "error"})
        self.assertEqual(self.read()["third"][0].get("type"), "untested")

    def test_bad_usage(self):
        self.write("out.xml", "an earlier pass")
        self.rackdyno("check", "missing.json", "--junit", "out.xml", status=2)
        self.assertIn("missing.json", self.read()["(check)"][0].get("message"))
        plan = self.plan(limited("good", "echo score: 12"))
        for words, said in ((("check", plan, "--junit", "nowhere/out.xml"), "nowhere"),
                            (("check", plan, "--junit", "."), "not a plain file"),
                            (("check", plan, "--junit", "out.xml", "--detach"), "resume"),
                            (("export", "a.csv", "--campaign", "last"), "JUnit"),
                            (("export", "a.xml", "--view", "runs"), "--view")):
            self.assertIn(said, self.rackdyno(*words, status=2).stderr)
        self.assertFalse((self.folder / "rackdyno-data").exists())


if __name__ == "__main__":
    unittest.main()
