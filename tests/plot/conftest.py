import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    before = dict(plt.rcParams)
    yield
    plt.close("all")
    assert dict(plt.rcParams) == before
