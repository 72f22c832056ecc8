"""A tmpfs that can be made full at any moment."""

import contextlib
import shutil
import subprocess

from support import installation
from support.waiting import wait_for

ROOMY = "size=1g"


class Disk:
    def __init__(self, folder):
        self.folder = folder

    @contextlib.contextmanager
    def full(self):
        # Shrinking fails if a file has grown since we looked.
        wait_for(lambda: _mount("-o", f"remount,size={shutil.disk_usage(self.folder).used}",
                                self.folder))
        try:
            yield
        finally:
            wait_for(lambda: _mount("-o", f"remount,{ROOMY}", self.folder))


@contextlib.contextmanager
def small_disk():
    """Gives None if this account may not mount one."""
    folder = installation.scratch_folder("disk")
    is_mounted = _mount("-t", "tmpfs", "-o", ROOMY, "tmpfs", folder)
    try:
        yield Disk(folder) if is_mounted else None
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)
        folder.rmdir()


def _mount(*arguments):
    return subprocess.run(["mount", *arguments], capture_output=True).returncode == 0
