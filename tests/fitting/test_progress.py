import io
import sys

import pytest

import jaxirt
from jaxirt.fitting import progress


@pytest.mark.parametrize("place", ["terminal", "notebook", "pipe"])
def test_a_bar_shows_where_someone_watches(scale, monkeypatch, place):
    stream = io.StringIO()
    stream.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    jaxirt.fit(scale.table)
    assert ("Fitting:" in stream.getvalue()) == (place != "pipe")
