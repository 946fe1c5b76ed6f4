import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import jaxirt
from jaxirt.fitting import programs
from tests import oracles

settings.register_profile("quick", derandomize=True, max_examples=15, deadline=None, database=None)
settings.load_profile("quick")
jax.config.update("jax_numpy_rank_promotion", "raise")
# Tracing makes many objects that live on, and that each collection would visit again.
gc.set_threshold(100_000)
# Most of the suite's time would go on compiling, so programs are optimised less than for users.
programs.THOROUGH = programs.QUICK
programs.QUICK = programs.QUICK | {"xla_backend_optimization_level": 0}
flags = (f"--{name}={value}".lower() for name, value in programs.QUICK.items())
os.environ.setdefault("XLA_FLAGS", " ".join(flags))
# On a GPU, the first worker would otherwise take most of the memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def repeated(monkeypatch):
    """For a test that runs its programs hundreds of times."""
    monkeypatch.setattr(programs, "QUICK", programs.THOROUGH)


@pytest.fixture(scope="session", autouse=True)
def shared_compilations(tmp_path_factory, worker_id):
    """One cache for this run's workers, so that each program is compiled once."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder if worker_id == "master" else folder.parent) / "compiled"
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", folder)
    with pytest.MonkeyPatch.context() as patch:
        # With this variable set, the command line leaves the user's own cache alone.
        patch.setenv("JAX_COMPILATION_CACHE_DIR", str(folder))
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        yield


@pytest.fixture(scope="session")
def reference():
    """The folder of public data with independent answers, which is not part of the project."""
    if not os.environ.get("JAXIRT_REFERENCE"):
        pytest.skip("JAXIRT_REFERENCE names no folder of reference data")
    return Path(os.environ["JAXIRT_REFERENCE"])


@pytest.fixture(scope="session")
def awkward():
    return Path(__file__).parent / "data" / "awkward"


@pytest.fixture(scope="session")
def scale():
    """810 people, nine graded items of four options, and the truth behind them."""
    return oracles.simulate(810, 9, 4, seed=0)


@pytest.fixture(scope="session")
def graded(scale):
    return jaxirt.fit(scale.table)


@pytest.fixture
def traces():
    """A list that grows by one each time JAX lowers a new program."""
    seen = []

    def listen(event, *_, **__):
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
