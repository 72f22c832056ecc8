"""make torture. Exits with 3 if the product is at fault, so that a broken harness is told apart."""

import argparse
import collections
import itertools
import os
import signal
import sys

from support.cluster import Cluster
from support.modes import MODES
from torture.auditor import Violation
from torture.disk import small_disk
from torture.faults import WEIGHTS
from torture.trial import Trial

VIOLATED = 3
FAULTS_PER_TRIAL = 60


def parse_arguments():
    parser = argparse.ArgumentParser(prog="torture")
    parser.add_argument("--faults", type=int, default=1000, help="how many, in all")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--only", nargs="+", choices=WEIGHTS, default=WEIGHTS, metavar="FAULT")
    parser.add_argument("--keep-going", action="store_true", help="after a trial has failed")
    return parser.parse_args()


def listed(counter):
    return ", ".join(f"{count} {name}" for name, count in sorted(counter.items()))


def torture(cluster, disk, arguments):
    struck, figures, status = collections.Counter(), collections.Counter(), 0
    for seed, mode in ((seed, mode) for seed in itertools.count(arguments.seed)
                       for mode in arguments.modes):
        if (left := arguments.faults - struck.total()) <= 0:
            break
        trial = Trial(cluster, mode, seed, disk)
        try:
            trial.run(min(left, FAULTS_PER_TRIAL), arguments.only)
            print(f"ok {mode} seed {seed}: {trial.struck.total()} faults, {listed(trial.figures)}")
        except Violation as violation:
            print(f"FAILED {mode} seed {seed} after {trial.struck.total()} faults: {violation}\n"
                  f"steps: {' '.join(trial.history)}\n{cluster.log()[-5000:]}")
            status = VIOLATED
        struck += trial.struck
        figures += trial.figures
        if status and not (arguments.keep_going and trial.struck):
            break
    print(f"{struck.total()} faults: {listed(struck)}\n{listed(figures)}")
    return status


def main():
    arguments = parse_arguments()
    os.umask(0o022)
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with small_disk() as disk:
        cluster = Cluster({"deadlock_timeout": "100ms"})
        if disk:
            cluster.data_folder = disk.folder / "data"
        else:
            print("NO FULL DISK in this run: mounting a tmpfs takes root")
        with cluster:
            return torture(cluster, disk, arguments)


if __name__ == "__main__":
    sys.exit(main())
