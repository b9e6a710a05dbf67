"""The published measurements of LLM serving in ../shared/data/llm, as profiles."""

import csv
import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# Throughput times TTFT gives the length of the H100 SXM's prompts, to within 1 %.
SXM_PROMPT_TOKENS = 4096
IDLE_GLITCH_MHZ = 345


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _profile(card: str, limit_w: int, clocks: tuple[int, int], points: list[Json]) -> Json:
    offered = list(range(clocks[0], clocks[1] + 1, 15))
    return {"card": card, "power_limit_w": limit_w, "clocks_mhz": offered, "points": points}


def h100_sxm(folder: Path) -> Json:
    points: list[Json] = [
        {
            "phase": row["kind"],
            "power_limit_w": float(row["limit_w"]),
            "concurrency": int(row["concurrency"]),
            "prompt_tokens": SXM_PROMPT_TOKENS if row["kind"] == "prefill" else None,
            "tokens_per_s": float(row["tokens_per_s"]),
            "power_w": float(row["mean_power_w"]),
            "clock_mhz": float(row["median_sm_clock_mhz"]),
        }
        for row in _rows(folder / "h100-sxm-prefill-decode.csv")
    ]
    idle = json.loads((folder / "h100-idle-power.json").read_text())
    points += [
        {"phase": "idle", "locked_mhz": int(clock), "power_w": power}
        for clock, power in idle.items()
        if int(clock) != IDLE_GLITCH_MHZ
    ]
    return _profile("H100 SXM", 700, (345, 1980), points)


def h100_pcie(folder: Path) -> Json:
    points: list[Json] = [
        {
            "phase": "decode",
            "locked_mhz": float(row["locked_clock_mhz"]) if row["locked_clock_mhz"] else None,
            "concurrency": int(row["batch"]),
            "tokens_per_s": float(row["tokens_per_s"]),
            "power_w": float(row["mean_power_w"]),
            "clock_mhz": float(row["median_sm_clock_mhz"]),
        }
        for row in _rows(folder / "h100-pcie-locked-clocks.csv")
    ]
    return _profile("H100 PCIe", 350, (210, 1755), points)


def rtx3090(folder: Path) -> Json:
    points: list[Json] = [
        {
            "phase": phase,
            "power_limit_w": float(row["cap_W"]),
            "concurrency": 1,
            "tokens_per_s": float(row[column]),
            "power_w": float(row["actual_W"]),
            "clock_mhz": float(row["sm_clk_MHz"]),
        }
        for phase, column in [("decode", "narr_TPS"), ("prefill", "prefill_TPS")]
        for row in _rows(folder / f"rtx3090-{phase}.csv")
    ]
    return _profile("RTX 3090", 350, (210, 2100), points)


PROFILES = {"h100-sxm": h100_sxm, "h100-pcie": h100_pcie, "rtx3090": rtx3090}


def write(name: str, folder: Path, into: Path) -> Path:
    path = into / f"{name}.json"
    path.write_text(json.dumps(PROFILES[name](folder)))
    return path
