"""Process-wide tuning. Importing rljax changes no JAX setting; scripts opt in here."""

import os

import jax
import platformdirs


def tune_process(one_thread_per_run: bool = False) -> None:
    """Keeps compiled programs on disk, so that a repeated command skips compiling.

    They go to the user's cache folder, unless `JAX_COMPILATION_CACHE_DIR` names another.

    Args:
        one_thread_per_run: Stops XLA from sharing one run's work among CPU threads; a sweep still
            fills every core. From jax 0.12, a step on a table of over 256 kB is far slower
            without it. It takes effect only before JAX's first computation.
    """
    if one_thread_per_run:
        os.environ.setdefault("PJRT_NPROC", "1")
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("rljax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
