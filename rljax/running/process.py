"""Process-wide set-up. Importing rljax changes no JAX setting; scripts opt in here."""

import jax
import platformdirs

_CACHE_BYTES = 250 * 10**6


def tune_process() -> None:
    """Keeps compiled programs on disk, so that a repeated command skips compiling.

    They go to the user's cache folder, which keeps the most recently used 250 MB. A folder that
    `JAX_COMPILATION_CACHE_DIR` names may hold other programs' work, so its limit is left to JAX's
    own `JAX_COMPILATION_CACHE_MAX_SIZE`.
    """
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("rljax"))
        if jax.config.jax_compilation_cache_max_size < 0:
            jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
