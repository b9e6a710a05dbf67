"""A small rig for tests that drain its nodes: n1 to n3 in "cpu", and n4 in "gpu"."""
from rig import RigCase, wait_until


class DrainCase(RigCase):
    node_count = 4

    def setUp(self):
        super().setUp()
        for node in self.reasons():
            self.rig.run("scontrol", "update", f"nodename={node}", "state=resume")
        wait_until(lambda: "*" not in self.rig.run("sinfo", "-h", "-o", "%T"), "all nodes answer")

    def drain(self, node, reason):
        """As an administrator would."""
        self.rig.run("scontrol", "update", f"nodename={node}", "state=drain", f"reason={reason}")

    def reasons(self):
        rows = self.rig.run("sinfo", "-hN", "-t", "drain", "-o", "%N %E").splitlines()
        return dict(row.split(" ", 1) for row in rows)
