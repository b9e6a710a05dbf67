"""How the answer of fit and sweep reads."""
from support import Case


def power_w(clock_mhz):
    return min(300, 60 + 0.12 * clock_mhz + 0.0008 * max(0, clock_mhz - 1020) ** 2)


class AdviceText(Case):
    def lines(self, table, *args):
        return self.rackdyno("fit", self.write("sweep.csv", table), *args).stdout.splitlines()

    def test_it_leads_with_the_answer_and_ends_with_the_command(self):
        rows = "".join(f"{f},{power_w(f)},{min(f, 1335)}\n" for f in range(510, 1501, 15))
        lines = self.lines("clock_mhz,power_w,perf\n" + rows)
        self.assertRegex(lines[0], r"^Use gpu-clock 1050 MHz: 26\.4 % more work per joule for "
                                   r"21\.3 % less performance than the top setting")
        self.assertIn("Plateau   from 1335 MHz on, power stays at about 300 W", lines)
        self.assertIn("below ft = 1020 MHz", "".join(lines))
        self.assertEqual(lines[-1], "  rackdyno knob set gpu-clock 1050")
        self.assertLess(len(lines), 25)

    def test_a_gain_inside_its_interval_is_called_that(self):
        lines = self.lines("clock_mhz,power_w,perf\ndefault,200,100\ndefault,204,98\n"
                           "default,196,101\n900,190,96\n900,186,97\n900,193,95\n")
        self.assertRegex(lines[0], "^Keep the default setting: .* within the confidence interval")
        self.assertRegex("\n".join(lines), r"gpu-clock 900 MHz +96 +2\.484 +189\.7 +8\.724")
        self.assertEqual(lines[-1], "  rackdyno knob restore --all")

    def test_a_fleet_gets_a_command_for_each_device(self):
        table = "target,clock_mhz,power_w,perf\n" + "".join(
            f"{target},{f},{power_w(f) + leak_w},{f * speed}\n" for f in range(900, 1301, 100)
            for target, leak_w, speed in (("n1/gpu0", 0, 1), ("n2/gpu1", 200, 0.9)))
        lines = self.lines(table)
        self.assertRegex("\n".join(lines), "n2/gpu1 .* n2 +rackdyno .* 1200 --gpu 1")
        self.assertEqual(lines[-2], "To apply the common setting, on n[1-2]:")

        lines = self.lines(table, "--power-budget-w", "580")
        self.assertRegex(lines[0], "^Within 580 W, the slowest target reaches 990, .* reaches 900")
        self.assertRegex(lines[-2], "n1 +rackdyno knob set gpu-clock 1000 --gpu 0$")
        self.assertRegex(lines[-1], "n2 +rackdyno knob set gpu-clock 1100 --gpu 1$")
