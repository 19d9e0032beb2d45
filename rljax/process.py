"""Process-wide set-up. Importing rljax changes no JAX setting; scripts opt in here."""

import re

import jax
import platformdirs

from rljax.errors import InputError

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


def join_cluster(
    coordinator: str | None = None, num_processes: int | None = None, process_id: int | None = None
) -> None:
    """Connects this process to the others, so that `rljax.train` shares each sweep among them.

    Call it before any JAX computation. Under SLURM or Open MPI, JAX finds all three arguments.

    Args:
        coordinator: `HOST:PORT`, at which process 0 listens.
        num_processes: How many there are.
        process_id: This one's number, from 0.
    """
    if coordinator is not None and not re.fullmatch(r".+:\d+", coordinator):
        raise InputError(f"coordinator must be HOST:PORT, not {coordinator!r}")
    if num_processes is not None and not 0 <= (process_id or 0) < num_processes:
        raise InputError(f"process_id must be from 0 to {num_processes - 1}, not {process_id}")
    # That service would take SIGTERM, which is how a scheduler asks for a checkpoint.
    jax.config.update("jax_enable_preemption_service", False)
    # JAX listens on every interface, even for processes that are all on this machine.
    is_local = coordinator is not None and coordinator.startswith(("localhost:", "127.", "[::1]"))
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            coordinator_bind_address=coordinator if is_local else None,
        )
    except ValueError as error:
        raise InputError(
            "outside srun or mpirun, several processes need coordinator, num_processes and "
            "process_id"
        ) from error
