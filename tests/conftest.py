import gc
import os
import shutil
import signal
import tempfile

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers

hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")
# Hypothesis also draws the constants of the modules that are loaded, so examples would depend on
# which tests a worker had run before. No setting turns that off.
providers._get_local_constants = lambda: providers._local_constants


def pytest_configure(config):
    """Gives pytest, its workers and its subprocesses one cache of compiled programs."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = tempfile.mkdtemp(prefix="rljax-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    # Tracing makes many objects, and by default the collector takes an eighth of the time.
    gc.set_threshold(100_000, 50, 1000)
    # A shell's background job ignores Ctrl-C, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Most tests' time goes to compiling. Those that use `shipped_compiling` take no such short cut.
    quick = "--xla_backend_optimization_level=1 --xla_cpu_opt_preset=FAST_COMPILE"
    os.environ.setdefault("XLA_FLAGS", quick)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Workers share a GPU.
    os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")  # A GPU would use TF32.


@pytest.fixture
def rough_compiling(monkeypatch):
    """Compiles faster, for tests that train many agents for a moment each."""
    from rljax._xla import compiler

    monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_backend_optimization_level", 0)


@pytest.fixture
def shipped_compiling(monkeypatch):
    """Compiles at XLA's default level, as users do."""
    from rljax._xla import compiler

    monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_backend_optimization_level", 3)
    monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_cpu_opt_preset", "CPU_OPT_PRESET_DEFAULT")


@pytest.fixture(autouse=True)
def unchanged_code(monkeypatch):
    """Saves tracing again in each sweep. A file whose tests edit code overrides this fixture."""
    from rljax._xla import tracing

    monkeypatch.setattr(tracing, "new_revision", lambda: -1)


@pytest.fixture(autouse=True)
def steady_chunks(monkeypatch):
    """A busy machine would shorten the chunks, which tests count to stop a run at a known step."""
    from rljax.running.sweep import pace

    timed = pace.next_length
    monkeypatch.setattr(pace, "next_length", lambda last, *more: max(last, timed(last, *more)))


@pytest.fixture
def compilations():
    """A list that grows whenever a program is compiled or fetched from the cache."""
    import jax

    events = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)
