"""What Change Tracking remembers: a version for each commit, and the keys that it touched."""
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional


class TrackedChange(NamedTuple):
    operation: str                          # I, U or D
    key: tuple[Any, ...]
    columns: Optional[frozenset[int]]       # those updated, if they are tracked


@dataclass(eq=False)
class TrackedTable:
    """TRUNCATE starts a new one."""
    begin_version: int
    tracks_columns: bool
    changes: list[tuple[int, TrackedChange]] = field(default_factory=list)      # by version
    cleanups: list[tuple[int, int]] = field(default_factory=list)   # commit stamp, version

    def cleanup_version(self, stamp: float) -> Optional[int]:
        """A snapshot does not see a later cleanup, so the changes themselves are kept."""
        return max((version for at, version in self.cleanups if at <= stamp), default=None)

    def min_valid_version(self, stamp: float) -> int:
        return max(self.begin_version, self.cleanup_version(stamp) or 0)

    def between(self, after: int, until: int) -> list[tuple[int, TrackedChange]]:
        low, high = (bisect_right(self.changes, version, key=lambda change: change[0])
                     for version in (after, until))
        return self.changes[low:high]


@dataclass
class Tracking:
    """A database's versions go on counting when tracking is turned off and on again."""
    options: Optional[dict[str, str]] = None        # None while it is off
    stamps: list[int] = field(default_factory=list)     # the commit stamp of each version

    def version_at(self, stamp: float) -> int:
        return bisect_right(self.stamps, stamp)

    def committed(self, stamp: int,
                  entries: list[tuple[TrackedTable, Optional[TrackedChange]]]) -> None:
        """An entry without a change is a TRUNCATE."""
        self.stamps.append(stamp)
        for table, change in entries:
            if change:
                table.changes.append((len(self.stamps), change))
            else:
                table.begin_version = len(self.stamps)
