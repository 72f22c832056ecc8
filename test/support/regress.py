"""Runs pg_regress in a throw-away cluster. The arguments name files of sql/."""

import subprocess
import sys
from pathlib import Path

from support import installation
from support.cluster import Cluster

OUTPUT = installation.CHECKOUT / "build" / "regress"


def main(tests):
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with Cluster() as cluster:
        pgxs = Path(cluster.run_client("pg_config", "--pgxs").strip())
        status = subprocess.call(
            [pgxs.parents[1] / "test" / "regress" / "pg_regress",
             f"--bindir={installation.program('psql').parent}", f"--host={cluster.folder}",
             "--user=postgres", "--encoding=UTF8", "--load-extension=sqlcapture",
             f"--inputdir={installation.CHECKOUT}", f"--outputdir={OUTPUT}", *tests],
            env=installation.clean_environment())
        accidents = cluster.accidents()
    differences = OUTPUT / "regression.diffs"
    if status != 0 and differences.exists():
        print(differences.read_text(errors="replace"))
    return "\n".join(accidents) or status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
