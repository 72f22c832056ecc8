"""The demo's command line, and the lifetime of its servers."""

import argparse
import contextlib
import signal
import sys
from pathlib import Path

from demo import live, sources
from demo.tour import DemoFailed, Tour
from support.cluster import Cluster


def parse_arguments():
    parser = argparse.ArgumentParser(prog="make demo")
    parser.add_argument("--data-file", type=Path, help="MDF or BAK: an .mdf or a full backup")
    parser.add_argument("--log-file", type=Path, help="LDF: its .ldf, raw or .xz")
    return parser.parse_args()


def show_files(arguments):
    with sources.files(arguments.data_file, arguments.log_file) as options, Cluster() as cluster:
        tour = Tour(cluster.create_database("demo"))
        is_current = tour.capture(options)
        tour.show_results()
        stay_up(tour)
    if not is_current:
        raise DemoFailed("the pipeline did not become current")


def show_stand_in():
    with live.busy_shop() as (shop, broker), Cluster() as cluster:
        tour = Tour(cluster.create_database("demo"))
        live.follow(tour, shop, broker)
        shop.open()
        stay_up(tour)


def stay_up(tour):
    if sys.stdin.isatty() and sys.stdout.isatty():
        print(f"Connect from another terminal with:\n\n    {tour.psql_command()}\n")
        with contextlib.suppress(EOFError, KeyboardInterrupt):
            input("Press Enter to stop the servers and remove their files. ")
    else:
        print(f"On a terminal the demo stays up, and you connect with:\n\n"
              f"    {tour.psql_command()}\n")


def main():
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    arguments = parse_arguments()
    try:
        if arguments.data_file:
            show_files(arguments)
        elif arguments.log_file:
            raise DemoFailed("a log needs its data file: make demo MDF=data.mdf LDF=log.ldf")
        else:
            show_stand_in()
    except DemoFailed as failure:
        return f"demo: {failure}"
    except KeyboardInterrupt:
        return "demo: interrupted"
    return 0


if __name__ == "__main__":
    sys.exit(main())
