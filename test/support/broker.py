"""A throw-away sqlcapture-broker on loopback."""

import re
import subprocess
import time
from pathlib import Path

PATIENCE_SECONDS = 30


class Broker:
    """Runs the program. A restart keeps the port, the fingerprint and the token."""

    host = "127.0.0.1"

    def __init__(self, binary, allow_paths, state_dir, options=()):
        if isinstance(allow_paths, (str, Path)):
            allow_paths = [allow_paths]
        self.binary = str(binary)
        self.allow_paths = [str(path) for path in allow_paths]
        self.state_dir = Path(state_dir)
        self.options = list(options)
        self.port = 0
        self.process = None
        self.fingerprint, self.token = self._credentials()
        self._log_path = self.state_dir / "broker.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Returns once the broker listens. Does nothing if it is running."""
        if self.process is not None:
            return self
        command = [self.binary, "--listen", f"{self.host}:{self.port}",
                   "--allow-paths", ",".join(self.allow_paths),
                   "--state-dir", str(self.state_dir), *self.options]
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log)
        self.port = int(self.wait_for_log(r"listening on \S+:(\d+)\n").group(1))
        return self

    def kill(self):
        """Ends the broker with SIGKILL."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def stop(self):
        """Ends the broker with SIGTERM, and fails unless it exits cleanly."""
        if self.process is None:
            return
        self.process.terminate()
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"the broker exited with status {status}:\n{self.log()}")

    def log(self):
        """What the broker has logged since it last started."""
        return self._log_path.read_text(errors="replace")

    def wait_for_log(self, pattern):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (match := re.search(pattern, self.log())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker never logged {pattern!r}:\n{self.log()}")
            time.sleep(0.005)
        return match

    def _credentials(self):
        output = subprocess.check_output(
            [self.binary, "--state-dir", str(self.state_dir), "--show-credentials"], text=True)
        values = dict(line.split("=", 1) for line in output.splitlines())
        return values["fingerprint"], values["token"]
