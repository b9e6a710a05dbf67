"""Writes and reads a recording as `rackdyno record` leaves it. docs/record.md has the format.

    write_recording(case.folder / "rackdyno-data", SITE, [
        Series("pdu-a", "W", [(start_s + i, 1500) for i in range(60)]),
        Series("pdu-a/7", "J", [(start_s, 0), (start_s + 59, 7200), (start_s + 60, 0, True)],
               resolution=3600)])
"""
import collections
import json
import time
from dataclasses import dataclass
from pathlib import Path

HEADER = "# rackdyno readings, format_version 1"
# For a site's "defaults", where its meters are never polled.
DEFAULTS = {"snmp": {"host": "127.0.0.1"}}

Reading = collections.namedtuple("Reading", "utc_s value reset")


@dataclass
class Series:
    """`readings` are (seconds since 1970, value) or (seconds, value, reset), in order."""

    channel: str
    unit: str  # "W", or "J" for a counter
    readings: list
    resolution: float = 0
    wrap_j: float = 0


def write_site(workspace, site, from_utc_s=0, folder=None):
    """Notes that `site` holds from then on. Its paths are relative to `folder`."""
    name = time.strftime("%Y-%m-%dT%H%M%S.000Z.json", time.gmtime(from_utc_s))
    path = Path(workspace) / "readings" / "sites" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format_version": 1, "site": site,
                                "folder": str(folder or Path(workspace).resolve().parent)}))


def write_recording(workspace, site, series):
    """Adds the series to the workspace, which it makes. `site` is a site file's object, or None."""
    workspace = Path(workspace)
    workspace.mkdir(parents=True, exist_ok=True)
    if not (workspace / "workspace.json").exists():
        (workspace / "workspace.json").write_text('{"format_version": 1, "id": "recorded"}')
    if site is not None:
        write_site(workspace, site)
    for one in series:
        hours = collections.defaultdict(list)
        for utc_s, value, *reset in one.readings:
            second, ms = divmod(round(utc_s * 1000), 1000)
            hours[second // 3600].append(f"@{second}\n1 {ms} ={value}{'r' * any(reset)}\n")
        for hour, lines in hours.items():
            path = workspace / time.strftime("readings/%Y-%m-%d/%H.txt", time.gmtime(hour * 3600))
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(f"{HEADER}\n= 1 {one.unit} {one.resolution} {one.wrap_j} 0 "
                           f"{one.channel}\n{''.join(lines)}")


def read_recording(workspace):
    """{(channel, unit): [Reading]}, in the files' order. Any damage raises an exception."""
    found = collections.defaultdict(list)
    for path in sorted(Path(workspace).glob("readings/*/??.txt")):
        for line in path.read_text().split("\n")[:-1]:
            if line.endswith("!"):
                continue
            if line == HEADER:
                declared, second = {}, None
            elif line[0] == "=":
                _, number, unit, resolution, _, base, channel = line.split(" ", 6)
                declared[int(number)] = (channel, unit), float(resolution) or 1, int(base)
            elif line[0] == "@":
                second = int(line[1:])
            else:
                first, ms, *words = line.split(" ")
                for number, word in enumerate(words, int(first)):
                    key, step, base = declared[number]
                    digits = word.rstrip("r")
                    value = float(digits[1:]) if word[0] == "=" else (base + int(digits)) * step
                    found[key].append(Reading(second + int(ms) / 1000, value, word != digits))
    return dict(found)
