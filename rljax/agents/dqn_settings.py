"""DQN's hyperparameters and choices. The defaults are the preset for CartPole."""

import jax.numpy as jnp
from jax.typing import ArrayLike

from rljax.agents import largest_rewards
from rljax.agents.exploration import EpsilonGreedy
from rljax.agents.neural import Neural
from rljax.agents.replaying import MultiStep
from rljax.errors import InputError
from rljax.settings import POSITIVE, UNIT, Range, setting
from rljax.types import Environment, PyTree, count_actions

_ATOMS = Range(lambda x: 2 <= x <= 1000, "from 2 to 1,000")


class DQNSettings(MultiStep, EpsilonGreedy, Neural):
    """The fields of `DQN`."""

    gamma = 0.998
    learning_rate = 1e-2
    epsilon_end = 0.3

    replay: bool = setting(
        True, "Off, each time step makes one update, on its own transitions alone.", static=True
    )
    target_network: bool = setting(
        True, "Off, targets come from the network that is learning.", static=True
    )
    target_period: int = setting(400, "Steps between copies to the target network.", POSITIVE)
    loss: str = setting("squared", "The scalar head's loss.", choices=("squared", "huber"))
    huber_delta: float = setting(1.0, "The error at which Huber's loss turns linear.", POSITIVE)
    action_input: bool = setting(
        False, "The network takes a state and an action, and gives one value.", static=True
    )

    double: bool = setting(
        False, "The learning network picks the next action, and the target values it.", static=True
    )
    dueling: bool = setting(False, "Splits values into a state's and an advantage.", static=True)
    noisy: bool = setting(False, "Adds learned noise to dense layers, beside ε.", static=True)
    initial_noise: float = setting(0.5, "σ₀: the size of that noise at the start.", POSITIVE)
    prioritized: bool = setting(False, "Replays large errors more often.", static=True)
    priority_exponent: float = setting(0.5, "α: a priority is the error to this power.", UNIT)
    importance_exponent: float = setting(
        0.4, "β at the start: how much of the priorities' bias is undone. It rises to 1.", UNIT
    )
    head: str = setting(
        "scalar",
        "Learns the mean return, or its distribution by C51 or by quantile regression.",
        choices=("scalar", "categorical", "quantile"),
    )
    num_atoms: int = setting(51, "Atoms or quantiles in a distribution.", _ATOMS, static=True)
    min_return: float | None = setting(
        None, "C51's lowest atom; by default it follows the rewards."
    )
    max_return: float | None = setting(
        None, "C51's highest atom; by default it follows the rewards."
    )

    def return_range(self, env: Environment, params: PyTree = None) -> tuple[ArrayLike, ArrayLike]:
        """C51's end atoms. By default they hold any return of the rewards that `params` saw."""
        horizon = 1 / jnp.where(self.gamma < 1, 1 - self.gamma, 1 / env.max_steps)
        limit = jnp.asarray(largest_rewards.largest_return(params, horizon))
        return (
            -limit if self.min_return is None else self.min_return,
            limit if self.max_return is None else self.max_return,
        )

    def has_action_input(self) -> bool:
        """Only if asked."""
        return self.action_input

    def unused_settings(self) -> dict[str, str]:
        """Those of the choices that are off."""
        is_c51, is_scalar = self.head == "categorical", self.head == "scalar"
        has_huber = self.head == "quantile" or (is_scalar and self.loss == "huber")
        needs = [
            ("replay", self.replay, "buffer_size batch_size learning_starts updates_per_step"),
            ("target_network", self.target_network, "target_period"),
            ("noisy", self.noisy, "initial_noise"),
            ("prioritized", self.prioritized, "priority_exponent importance_exponent"),
            ("head=scalar", is_scalar, "loss"),
            ("loss=huber or head=quantile", has_huber, "huber_delta"),
            ("head=categorical or head=quantile", not is_scalar, "num_atoms"),
            ("head=categorical", is_c51, "min_return max_return"),
        ]
        return super().unused_settings() | {
            name: need for need, is_met, names in needs if not is_met for name in names.split()
        }

    def check(self, env: Environment) -> None:
        """Also refuses continuous actions, and settings that contradict each other."""
        count_actions(self, env)
        super().check(env)
        if self.replay:
            self.check_buffer(env)
        elif self.prioritized:
            raise InputError("prioritized needs replay")
        if self.head == "categorical":
            low, high = map(float, jnp.array(self.return_range(env)))
            if low >= high:
                raise InputError(f"min_return ({low:g}) must be below max_return ({high:g})")
