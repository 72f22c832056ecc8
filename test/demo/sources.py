"""What the demo can capture from. Each source yields the options of its foreign server."""

import contextlib
import lzma
import shutil

from demo.tour import DemoFailed
from support import corpus, installation
from support.broker import Broker
from support.servers import broker_options


@contextlib.contextmanager
def files(data_file, log_file):
    """A data file and perhaps its log, behind a broker."""
    folder = installation.scratch_folder("demo")
    try:
        served = folder / "served"
        served.mkdir()
        options = {"data_file": _copy(data_file, served / "data.mdf")}
        if log_file:
            options["log_file"] = _copy(log_file, served / "log.ldf")
        with Broker(installation.program("sqlcapture-broker"), served, folder / "state") as broker:
            print(f"A broker on {broker.host}:{broker.port} serves copies of the files.\n")
            yield {**options, **broker_options(broker)}
    finally:
        shutil.rmtree(folder)


def _copy(source, destination):
    try:
        return corpus.unpack(source.expanduser(), destination)
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise DemoFailed(f"cannot read {source}: {error}") from error
