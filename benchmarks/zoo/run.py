#!/usr/bin/env python3
"""The fault zoo: how often is the doctor right? Only the GPU is simulated. See docs/performance.md.

    python benchmarks/zoo/run.py play [SCENE...]    # records each scene; about a quarter of an hour for all
    python benchmarks/zoo/run.py fix [SCENE...]     # applies each printed fix, and runs the scene again
    python benchmarks/zoo/run.py judge              # replays the recordings, and prints the tables

It needs two otherwise idle cores, and the NVML double in build/dev.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
from collections import Counter
from pathlib import Path

from scenes import SCENES, Scene
from stage import HERE, STOKER, Change, make_data, play

FIX_SECONDS = 6


def replay(recording: Path) -> dict | None:
    """The job's first finding, or nothing if the job had ended before it could be watched."""
    report = subprocess.run(
        [STOKER, "doctor", "--json", "--lang=en", "--replay", recording], capture_output=True
    ).stdout
    jobs = json.loads(report)["jobs"] if report else []
    # A trainer that has just been killed is listed too, before its orphans.
    return jobs[-1]["findings"][0] if jobs else None


def name_of(finding: dict | None) -> str:
    return "(no job)" if finding is None else finding["cause"]


def apply_fix(scene: Scene, folder: Path, rounds: int) -> dict:
    """With several rounds, the scene runs with and without the fix in turn, and the gain is the median ratio."""
    # A recording masks the scene's arguments, so its report names the option instead of giving the line.
    options = {"native_loader": "stoker run --fix", "free_card": "stoker pick"}
    printed = replay(folder / f"{scene.name}.run")["remedies"]
    remedies = {remedy["id"]: remedy["code"] or options.get(remedy["id"]) for remedy in printed}
    if scene.fix not in remedies:
        return {"code": None}
    seconds = 12 if scene.cause.endswith(("exhausted", "growth")) else FIX_SECONDS
    ratios = []
    for _ in range(rounds):
        before = play(scene, folder, folder, Change(), seconds) if rounds > 1 and not scene.never_ends else {}
        after = play(scene, folder, folder, Change.of(remedies[scene.fix], scene), seconds)
        if before.get("samples_per_second") and after["samples_per_second"]:
            ratios.append(after["samples_per_second"] / before["samples_per_second"])
    return {"code": remedies[scene.fix], **after, "ratios": ratios}


def print_matrix(scenes: list[Scene], under_run: dict, attached: dict) -> None:
    def tally(findings: dict, cause: str) -> str:
        names = Counter()
        for scene in scenes:
            if scene.cause == cause and scene.name in findings:
                finding = findings[scene.name]
                names[name_of(finding) + ("°" if finding and cause in finding["also_possible"] else "")] += 1
        return (
            ", ".join(f"**{count}**" if name == cause else f"{count} `{name}`" for name, count in names.items())
            or "n/a"
        )

    print("| Planted | Scenes | First finding under `stoker run` | First finding attached |\n|---|---|---|---|")
    for cause, count in Counter(scene.cause for scene in scenes).items():
        print(f"| `{cause}` | {count} | {tally(under_run, cause)} | {tally(attached, cause)} |")


def print_scores(scenes: list[Scene], under_run: dict, attached: dict) -> None:
    def score(title: str, among: list[Scene], findings: dict, passes) -> None:
        missed = [scene.name for scene in among if not passes(scene, findings[scene.name])]
        print(f"{title}: {len(among) - len(missed)} of {len(among)}", f"(not: {', '.join(missed)})" if missed else "")

    def right(scene: Scene, finding: dict | None) -> bool:
        return name_of(finding) == scene.cause

    def harmless(scene: Scene, finding: dict | None) -> bool:
        return (
            finding is None or finding["cause"] in ("unknown", scene.cause) or scene.cause in finding["also_possible"]
        )

    sick = [scene for scene in scenes if scene.cause != "healthy"]
    healthy = [scene for scene in scenes if scene.cause == "healthy"]
    print()
    score("Right under run", [scene for scene in scenes if scene.name in under_run], under_run, right)
    score("Right attached, of the faults that show outside", [s for s in sick if s.shows_outside], attached, right)
    score("Attached: right, unknown, or the cause among the candidates", sick, attached, harmless)
    score("Healthy and not called sick under run", healthy, under_run, harmless)
    score("Healthy and not called sick attached", healthy, attached, harmless)


def print_fixes(scenes: list[Scene], folder: Path) -> None:
    def outcome(result: dict) -> str:
        return f"`{result['verdict']}`" + (", fails" if result["status"] != 0 else "")

    print("\n| Scene | Printed fix | Before | After | Speed |\n|---|---|---|---|---|")
    for scene in scenes:
        if not (folder / f"{scene.name}.fixed.json").exists():
            continue
        before, after = (json.loads((folder / f"{scene.name}{kind}.json").read_text()) for kind in ("", ".fixed"))
        before["verdict"] = name_of(replay(folder / f"{scene.name}.run"))
        if after["code"] is None:
            print(f"| {scene.name} | not printed | {outcome(before)} | | |")
            continue
        speeds = before["samples_per_second"], after["samples_per_second"]
        ratios = after["ratios"] or ([speeds[1] / speeds[0]] if all(speeds) else [])
        gain = f"{statistics.median(ratios):.2f}×" if ratios else ""
        print(f"| {scene.name} | `{after['code'].split(' -- ')[0]}` | {outcome(before)} | {outcome(after)} | {gain} |")


def judge(scenes: list[Scene], folder: Path) -> None:
    scenes = [scene for scene in scenes if (folder / f"{scene.name}.json").exists()]
    # `stoker run` ends with its trainer, so it never sees orphans.
    under_run = {s.name: replay(folder / f"{s.name}.run") for s in scenes if s.cause != "orphan-holder"}
    attached = {s.name: replay(folder / f"{s.name}.doctor") for s in scenes}
    print_matrix(scenes, under_run, attached)
    print_scores(scenes, under_run, attached)
    print_fixes(scenes, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["play", "fix", "judge"])
    parser.add_argument("names", nargs="*", metavar="SCENE", help="scenes or causes (default: all)")
    parser.add_argument("--folder", type=Path, default=HERE.parents[1] / "build" / "zoo")
    parser.add_argument("--rounds", type=int, default=1, help="for fix: runs with and without it, in turn")
    options = parser.parse_args()
    folder = options.folder.resolve()
    scenes = [scene for scene in SCENES if not options.names or {scene.name, scene.cause} & set(options.names)]
    if options.action == "judge":
        judge(scenes, folder)
        return
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    make_data(folder)
    for scene in scenes:
        if options.action == "play":
            result, suffix = play(scene, folder, folder), ".json"
        elif scene.fix:
            result, suffix = apply_fix(scene, folder, options.rounds), ".fixed.json"
        else:
            continue
        (folder / (scene.name + suffix)).write_text(json.dumps(result))
        print(scene.name, result, flush=True)


if __name__ == "__main__":
    main()
