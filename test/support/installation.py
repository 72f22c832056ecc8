"""The private PostgreSQL installation that "make stage" prepares, and who runs its servers."""

import os
import pwd
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
STAGE = CHECKOUT / "build" / "stage"


def program(name):
    """The path of a staged program, such as psql or sqlcapture-broker."""
    path = STAGE / "pgbin" / name
    if not path.exists():
        raise FileNotFoundError(f'{path} is missing: run "make stage"')
    return path.resolve()


def server_account():
    """Arguments for subprocess that drop root, as which PostgreSQL refuses to run."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def clean_environment():
    """The environment without the user's own PostgreSQL settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def server_environment():
    """A sanitizer's library must come first, and PostgreSQL is not linked with it."""
    preload = os.environ.get("SQLCAPTURE_SERVER_PRELOAD")
    return clean_environment() | ({"LD_PRELOAD": preload} if preload else {})


def scratch_folder(purpose):
    """A new temporary folder that the servers can read. The caller removes it."""
    folder = Path(tempfile.mkdtemp(prefix=f"sqlcapture-{purpose}."))
    if account := server_account():
        os.chown(folder, account["user"], account["group"])
    return folder
