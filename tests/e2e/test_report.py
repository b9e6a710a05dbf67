"""The report's command, its frame and its overview."""
import csv
import io
import os
from pathlib import Path

from browser import BrowserCase
from support import Case, scored

HOSTILE = ["</script><script>alert(1)", "<img src=x onerror=alert(1)>", "=cmd()", "<!--%"]


def import_fleet(case, values, benchmark="gemm"):
    """Three days of results for each target."""
    rows = [f"{name},{value + day / 10},2024-03-0{day}T00:00:00Z"
            for name, value in values.items() for day in (1, 2, 3)]
    case.write("fleet.csv", "\n".join(["node,score,time", *rows]) + "\n")
    case.rackdyno("import", "fleet.csv", "--benchmark", benchmark, "--target-column", "node",
                  "--value-column", "score", "--time-column", "time")


def sound(count):
    return {f"n{i}": 100 + i % 3 / 10 for i in range(count)}


class Command(Case):
    def test_a_check_names_its_report_and_does_not_depend_on_it(self):
        plan = self.plan(scored("gemm", "echo score: 5"))
        page = self.folder / "rackdyno-data" / "report.html"
        self.assertEqual(self.rackdyno("check", plan).stdout.splitlines()[-1], f"Report: {page}")
        self.assertIn('"name":"gemm"', page.read_text())
        page.unlink()
        page.mkdir()
        answer = self.answer("check", plan, "--db-dir", "db")
        self.assertIsNone(answer["report"])
        self.assertRegex(answer["report_reason"],
                         "report.html.*rackdyno report --dir .* --db-dir .*/db$")

        self.assertIn("--output", self.rackdyno("report", status=(2, 3)).stderr)
        self.assertTrue(self.rackdyno("report", "--output", "-").stdout.endswith("</html>\n"))
        os.symlink("published.html", self.folder / "link.html")
        size = self.answer("report", "--output", "link.html")["size_bytes"]
        self.assertEqual((self.folder / "published.html").stat().st_size, size)

    def test_a_sweep_names_its_report(self):
        watts = self.write("watts", "100\n")
        answer = self.answer("sweep", "--param", "size=1,2", "--repeat", "1", "--settle", "0s",
                             "--meter", f"file:{watts}", "--", "sleep", "0.3")
        self.assertIn(answer["campaign"], Path(answer["report"]).read_text())


class Overview(BrowserCase):
    def counts(self):
        return dict(zip(self.browser.each(".tile .label"),
                        map(int, self.browser.each(".tile .value"))))

    def test_only_what_was_judged_is_healthy(self):
        import_fleet(self, sound(12))
        self.open_report()
        self.assertEqual(self.browser.text("h1"), "All 12 targets are healthy")
        self.assertIn("Old results", self.browser.text())
        self.assertEqual(self.browser.each(".simulated"), [])
        import_fleet(self, {"n0": 5}, "alone")
        self.open_report()
        self.assertEqual(self.browser.text("h1"),
                         "No fault found, but no verdict on 1 of 12 targets")
        self.assertEqual(self.counts(), {"Suspect": 0, "Untested": 0, "Unjudged": 1, "Healthy": 11})

    def test_a_lone_node_is_judged_by_its_limits(self):
        for limits, title in (({}, "^No verdict yet$"), ({"expect": {"min": 4}}, " is healthy$"),
                              ({"expect": {"min": 6}}, "^1 of 1 node needs attention$")):
            plan = self.plan(scored("gemm", "echo score: 5", **limits))
            self.browser.open(self.answer("check", plan, status=(0, 1))["report"])
            self.assertRegex(self.browser.text("h1"), title)
        found = self.browser.links(".onward a")[0].split("/")[-1]
        self.rackdyno("ack", found, "--until", "1d", "--reason", "<b>fan</b> ordered")
        self.open_report()
        self.assertEqual(self.browser.text("h1"), "Known faults on 1 of 1 node")
        self.assertIn("<b>fan</b> ordered", self.browser.text(".finding"))
        self.browser.go("#/fleet")
        self.assertEqual(len(self.browser.each(".matrix td.flagged")), 1)
        self.browser.click(".matrix a")
        self.assertIn(f"#/finding/{found}", self.browser.links())
        self.assertIn("expectation, acknowledged", self.browser.text())

    def test_hostile_names_stay_text_in_every_theme_and_by_keyboard(self):
        browser = self.browser
        import_fleet(self, {**sound(30), **dict.fromkeys(HOSTILE, 70)})
        self.open_report()
        self.assertEqual(browser.text("h1"), "4 of 34 targets need attention")
        self.assertCountEqual(browser.each(".finding h3"),
                              [f"{name} is behind its peers in gemm" for name in HOSTILE])
        self.assertEqual(browser.each("img, main script"), [])

        for scheme in ("dark", "light"):
            browser.prefer(scheme)
            browser.wait_for(f"document.documentElement.dataset.theme === '{scheme}'")
        browser.click("#theme")
        theme = "document.documentElement.dataset.theme"
        self.assertEqual(browser.eval(f"[{theme}, ...['beforeprint', 'afterprint'].map((name) =>"
                                      f" dispatchEvent(new Event(name)) && {theme})]"),
                         ["dark", "light", "dark"])

        title = browser.each(".finding h3")[0]
        browser.eval("document.querySelector('.skip').focus()")
        browser.press("Enter")
        browser.follow("a[href^='#/finding/']")
        self.assertEqual(browser.eval("document.activeElement.textContent"), title)
        browser.follow("a[href^='#/target/']")
        self.assertEqual(browser.text("h1"), title.split(" is behind")[0])
        browser.follow("a[href^='#/run/']")
        self.assertEqual(browser.text("h1"), "gemm on " + title.split(" is behind")[0])
        browser.go("#/fleet")
        browser.eval("document.querySelector('.more button').focus()")
        browser.press("Enter")
        self.assertEqual(browser.eval("document.activeElement.sectionRowIndex"), 12)
        for address in ("#/finding/none", "#/%"):
            browser.go(address)
            self.assertEqual(browser.text("h1"), "Not in this report")

        browser.eval("document.body.append(el('script', {}, 'window.ran = true'))")
        self.assertIsNone(browser.eval("window.ran"))
        browser.settle()
        self.assertIn("Content Security Policy", browser.problems.pop())

        listed = self.rackdyno("query", "--format", "csv", "SELECT DISTINCT target FROM runs")
        self.assertIn(["'=cmd()"], list(csv.reader(io.StringIO(listed.stdout))))
