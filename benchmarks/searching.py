"""Times a search for a DQN that solves CartPole: python -m benchmarks.searching [--seed=N]."""

import tempfile

from absl import app, flags

import rljax
from benchmarks.commands import FIRST_SEED, peer, print_row, run, script

_SEED = flags.DEFINE_integer("seed", FIRST_SEED, "The seed of both searches.")
_PATIENCE = flags.DEFINE_float("patience", 600, "Seconds after which the peer starts no trial.")
_SPACE = (
    "learning_rate=log:1e-5:1e-1",
    "gamma=0.9:1",
    "epsilon_end=0:0.5",
    "target_period=log:10:1e4",
)


def main(_: list[str]) -> None:
    """Ours is the whole command, with nothing compiled beforehand."""
    print_row("library", "seconds", "trials", "return", is_header=True)
    with tempfile.TemporaryDirectory() as folder:
        command = [*script(f"dqn --num_trials=128 --seed={_SEED.value}"), f"--out={folder}/search"]
        process = run(
            [*command, *(f"--search={x}" for x in _SPACE)], JAX_COMPILATION_CACHE_DIR=folder
        )
        returns = rljax.load(f"{folder}/search/best", policies=False).eval_returns
    print_row("rljax", f"{process.seconds:.0f}", 128, f"{returns.mean():.4g} on 8 fresh seeds")
    if _PATIENCE.value:
        command = peer(
            "optuna_search", str(_SEED.value), str(_PATIENCE.value), requirements="baselines"
        )
        seconds, trials, best = run(command).output.split()[-3:]
        print_row(
            "Optuna with SBX",
            f"{float(seconds):.0f}",
            trials,
            f"{float(best):.4g} in its best trial",
        )


if __name__ == "__main__":
    app.run(main)
