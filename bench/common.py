"""What the benchmark scripts share: the programs, alternating runs and the table of ratios."""
from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeVar

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("RACKDYNO_BENCH_BUILD", ROOT / "build")).resolve()
RACKDYNO = BUILD / "bin" / "rackdyno"
RACKDYNO_NODE = BUILD / "bin" / "rackdyno-node"

EXIT_MET, EXIT_MISSED, EXIT_UNFINISHED = 0, 1, 3

Name = TypeVar("Name")


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def give_up(reason: str) -> NoReturn:
    """Ends the script with a status that cannot be taken for a miss."""
    progress(f"error: {reason}")
    sys.exit(EXIT_UNFINISHED)


def require(program: str | Path, remedy: str) -> None:
    if not shutil.which(program):
        give_up(f"{program} is missing; {remedy}")


def output_of(*command: object, timeout_s: float = 300, **more: Any) -> str:
    """The command's standard output. Gives up if it fails."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=timeout_s,
                              check=False, **more)
    except subprocess.TimeoutExpired:
        give_up(f"{' '.join(words)} took more than {timeout_s} s")
    if done.returncode:
        give_up(f"{' '.join(words)} ended with status {done.returncode}\n{done.stderr[-2000:]}")
    return done.stdout


def answer_of(program: Path, command: str, *args: object, **more: Any) -> Any:
    """The JSON answer of one of our commands."""
    return json.loads(output_of(program, command, "--format", "json", *args, **more))


def alternate(contenders: Mapping[Name, Callable[[], float]],
              rounds: int) -> dict[Name, list[float]]:
    """Calls each of {name: function} once a round and returns {name: [values]}.

    The order turns by one place each round, so that neither drift nor what ran just before
    favours one of them.
    """
    names = list(contenders)
    values: dict[Name, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        turn = number % len(names)
        for name in names[turn:] + names[:turn]:
            values[name].append(contenders[name]())
        progress(f"  round {number + 1} of {rounds}: "
                 + ", ".join(f"{name} {values[name][-1]:.4g}" for name in names))
    return values


@dataclass
class Comparison:
    """Our values against a rival's. A ratio above 1 always means that ours are better."""

    name: str
    unit: str
    ours: list[float]
    rival: str
    theirs: list[float]
    target: float = 1.0
    lower_is_better: bool = False

    def best(self, values: list[float]) -> float:
        return min(values) if self.lower_is_better else max(values)

    def ratio(self, summary: Callable[[list[float]], float]) -> float:
        ours, theirs = summary(self.ours), summary(self.theirs)
        return theirs / ours if self.lower_is_better else ours / theirs

    def met(self) -> bool:
        return self.ratio(statistics.median) >= self.target


def report(comparisons: list[Comparison]) -> int:
    """Prints each comparison and returns the exit status. The medians decide."""
    for item in comparisons:
        print(f"{item.name} ({item.unit})")
        for who, values in (("rackdyno", item.ours), (item.rival, item.theirs)):
            print(f"  {who:36} median {statistics.median(values):<8.4g} "
                  f"range {min(values):.4g} to {max(values):.4g} in {len(values)} runs")
        print(f"  ratio of medians {item.ratio(statistics.median):.3f}, "
              f"of the best runs {item.ratio(item.best):.3f}; "
              f"target {item.target:.2f}: {'met' if item.met() else 'MISSED'}")
    return EXIT_MET if all(item.met() for item in comparisons) else EXIT_MISSED
