"""A throw-away Wine prefix, and the Windows broker in it."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess

from support.broker import Broker
from support.installation import CHECKOUT
from support.waiting import PATIENCE_SECONDS

BROKER = CHECKOUT / "build" / "windows" / "sqlcapture-broker.exe"
HOLDER = CHECKOUT / "build" / "windows-tests" / "holder.exe"
BOOT_SECONDS = 600


def windows_path(path):
    """Wine shows this machine's files as drive Z:."""
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, folder):
        if not (BROKER.exists() and HOLDER.exists()):
            raise FileNotFoundError('the Windows programs are missing: run "make test-windows"')
        self.folder = folder
        self.prefix = folder / "prefix"
        self.prefix.mkdir()
        # Without the overrides, Wine would offer to download Mono and Gecko.
        self._settings = {"WINEPREFIX": str(self.prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8",
                          "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=", "DISPLAY": ""}
        self.environment = {**os.environ, **self._settings}
        self.broker_script = folder / "sqlcapture-broker"
        words = ["env", *map("=".join, self._settings.items()), "wine", str(BROKER)]
        self.broker_script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        self.broker_script.chmod(0o755)

    def __enter__(self):
        """Boots Wine. Its service manager ends with the last program, so a shell stays open."""
        self._shell = subprocess.Popen(["wine", "cmd"], env=self.environment, stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        if not self._shell.stdout.readline():
            self.__exit__()
            raise RuntimeError('Wine did not start: try "wine cmd"')
        return self

    def __exit__(self, *_):
        """Ends this prefix's server, and with it this prefix's programs."""
        for option in ("--kill", "--wait"):
            subprocess.run(["wineserver", option], env=self.environment, timeout=BOOT_SECONDS)
        self._shell.communicate(timeout=BOOT_SECONDS)
        shutil.rmtree(self.prefix)

    def run(self, *command):
        return subprocess.run(["wine", *command], env=self.environment, capture_output=True,
                              stdin=subprocess.DEVNULL, text=True, timeout=BOOT_SECONDS)

    @contextlib.contextmanager
    def holding(self, path, program="sqlservr.exe", io="overlapped"):
        """Locks the file against Wine's programs, and fails if a read reached the holder's port."""
        if not (self.folder / program).exists():
            shutil.copy(HOLDER, self.folder / program)
        with subprocess.Popen(["wine", self.folder / program, windows_path(path), io], text=True,
                              env=self.environment, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline() == "holding\n"
            yield
            assert holder.communicate(timeout=PATIENCE_SECONDS)[0] == "0 completions\n"


class WindowsBroker(Broker):
    def stop(self):
        """Wine turns SIGINT into Ctrl-C."""
        if self.process is not None:
            self.process.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE_SECONDS)
        super().stop()
