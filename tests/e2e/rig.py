"""A real Slurm cluster on loopback, for a class of tests. See ./slurm-rig."""
import os
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from support import FAKE_NVML, Case, isolated_env

SCRIPT = Path(__file__).with_name("slurm-rig")


class Rig:
    """Nodes n1 to n6 in the partition "cpu", and n7 and n8, with 4 GPUs each, in "gpu".

    With another count of nodes, "gpu" has the last quarter.
    """

    def __init__(self, conf="", accounting=False, node_count=8):
        search = os.environ["PATH"] + ":/usr/sbin:/sbin"
        needed = ["slurmctld", "slurmd", "munged"] + ["slurmdbd", "mariadbd"] * accounting
        for program in needed:
            if not shutil.which(program, path=search):
                raise unittest.SkipTest(f"{program} is not installed")
        if "PRIVATE_NET" not in os.environ and \
                socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
            raise unittest.SkipTest("no network namespace, and the host's name is not 127.0.0.1")
        self.folder = tempfile.mkdtemp(prefix="rig-", dir="/tmp")
        self.env = {**isolated_env(), "SLURM_CONF": f"{self.folder}/slurm.conf", "RIG_CONF": conf,
                    "RIG_DBD": "1" if accounting else ""}
        self.script("up", str(node_count))

    def script(self, action, *args):
        return self.run(SCRIPT, action, self.folder, *args)

    def run(self, *command):
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120,
                              check=False)
        if done.returncode:
            raise AssertionError(f"{command}: {done.stderr}")
        return done.stdout

    def stop(self):
        self.script("down")
        shutil.rmtree(self.folder, ignore_errors=True)


def wait_until(condition, what, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.05)


class RigCase(Case):
    """Tests that share one rig, and each leave it with an empty queue and every node in service."""

    conf = ""
    accounting = False
    node_count = 8

    @classmethod
    def setUpClass(cls):
        cls.rig = Rig(cls.conf, cls.accounting, cls.node_count)
        cls.addClassCleanup(cls.rig.stop)

    def setUp(self):
        super().setUp()
        self.env["SLURM_CONF"] = self.rig.env["SLURM_CONF"]
        self.env["RACKDYNO_NVML"] = str(FAKE_NVML)
        self.addCleanup(self.empty_queue)

    def empty_queue(self):
        self.rig.run("scancel", "--me")
        wait_until(lambda: not self.queued(), "the queue is empty")

    def queued(self, fields="%j"):
        return self.rig.run("squeue", "--noheader", "--format", fields).split()

    def drain(self, node, reason):
        self.rig.run("scontrol", "update", f"nodename={node}", "state=drain", f"reason={reason}")
        self.addCleanup(self.rig.run, "scontrol", "update", f"nodename={node}", "state=resume")

    def occupy(self, node, partition="cpu"):
        """Starts someone else's long job on the node."""
        job = self.rig.run("sbatch", "--parsable", "--exclusive", "-w", node, "-p", partition,
                           "-o", "/dev/null", "-J", "other", "--wrap", "sleep 300").strip()
        wait_until(lambda: f"{job}:RUNNING" in self.queued("%i:%T"), "the other job runs")
        return job

    def plan(self, *benchmarks, **more):
        return super().plan(*benchmarks, scheduler="slurm", **more)

    def wrap(self, program, script):
        """Puts a shell script before a Slurm command on the PATH; "$real" is the true one."""
        self.write(f"wrappers/{program}", f"#!/bin/bash\nreal={shutil.which(program)}\n{script}\n",
                   executable=True)
        self.env["PATH"] = f"{self.folder}/wrappers:{self.env['PATH']}"
