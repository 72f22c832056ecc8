"""The corpus's groups of real backup files, and what a separate reader found in them."""

import functools
import hashlib
import json
import os

from support import corpus


class Group:
    """A folder of backups of one database."""

    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return self.name

    @functools.cached_property
    def expected(self):
        return json.loads((corpus.ROOT / "expected" / "backups" / f"{self.name}.json").read_bytes())

    @functools.cached_property
    def folder(self):
        """Its files, unpacked under their own names. Tests share them, so copy before changing."""
        sources = sorted((corpus.ROOT / "backups" / self.name).iterdir())
        digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
        folder = corpus.cache_folder() / f"{self.name}-{digest[:12]}"
        folder.mkdir(exist_ok=True)
        folder.chmod(0o755)
        for source in sources:
            path = folder / source.name.removesuffix(".xz")
            if not path.exists():
                staged = corpus.cache_folder() / f"{folder.name}-{path.name}-{os.getpid()}"
                corpus.unpack(source, staged).replace(path)
        return folder

    def set(self, set_id):
        found, = [each for each in self.expected["sets"] if each["id"] == set_id]
        return found

    def stripes(self, set_id):
        return [self.folder / name for name in self.set(set_id)["stripes"]]


@functools.cache
def groups():
    """Every group; none if the corpus is absent."""
    folder = corpus.ROOT / "expected" / "backups"
    return [Group(path.stem) for path in sorted(folder.glob("*.json"))]
