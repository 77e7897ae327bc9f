import argparse
import importlib
import pkgutil
import re
import time
from pathlib import Path

from benchmarks.peers import best_time


def main():
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    groups = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(description="Time fastknn beside its peers, as Markdown.")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(groups))
    parser.add_argument("--only", default="", metavar="REGEX", help="run the races that match")
    parser.add_argument(
        "--cpu", action="store_true", help="compare CPU time: for one thread on a busy machine"
    )
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"no group {unknown.pop()!r}: choose from {', '.join(groups)}")
    for group in arguments.groups or groups:
        print(f"\n| {group} | fastknn | fastest peer | ratio | target |\n|---|--:|---|--:|--:|")
        for race in importlib.import_module(f"benchmarks.peers.{group}").races():
            if re.search(arguments.only, race.name):
                print(run(race, clock), flush=True)


def run(race, clock):
    race.ours()  # compiles
    theirs, peer = min((best_time(call, 0.15, clock), name) for name, call in race.peers.items())
    ours = best_time(race.ours, 0.25, clock)
    missed = "" if theirs / ours >= race.target else " (missed)"
    cells = race.name, duration(ours), f"{peer} {duration(theirs)}", f"{theirs / ours:.1f}"
    return f"| {' | '.join(cells)} | {race.target:g}{missed} |"


def duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


if __name__ == "__main__":
    main()
