"""Process-wide tuning. Importing rljax changes no JAX setting; scripts opt in here."""

import jax
import platformdirs


def tune_process() -> None:
    """Keeps compiled programs on disk, so that a repeated command skips compiling.

    They go to the user's cache folder, unless `JAX_COMPILATION_CACHE_DIR` names another.
    """
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("rljax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
