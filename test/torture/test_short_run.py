"""A few faults in each mode. make torture is the long run."""

import pytest

from support.modes import MODES
from torture.trial import Trial

FAULTS = 4


@pytest.mark.parametrize("name", MODES)
def test_short_run(cluster, name):
    trial = Trial(cluster, name, seed=1).run(FAULTS)
    assert trial.struck.total() == FAULTS
    assert trial.figures["sums"] > 0 and trial.figures["rows"] > 0
