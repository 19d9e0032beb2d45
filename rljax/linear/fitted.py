"""Fitted Q-iteration (Ernst, Geurts and Wehenkel, 2005), on the host, over any regressor."""

import copy
import dataclasses
from typing import Any, Protocol, Self

import numpy as np

from rljax.errors import import_extra

# Diverging values stop here, short of the infinity at which a regressor raises.
LARGEST_TARGET = 1e30


class Regressor(Protocol):
    """Anything with scikit-learn's two methods."""

    def fit(self, inputs: np.ndarray, targets: np.ndarray, /) -> Any:
        """Learns `[N]` targets from `[N, F]` inputs."""

    def predict(self, inputs: np.ndarray, /) -> np.ndarray:
        """Estimates `[N]` targets."""


@dataclasses.dataclass(eq=False)
class LinearRegression:
    """Least squares, with a penalty on the weights' size."""

    ridge: float = 1e-3

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        """Solves the normal equations."""
        inputs = np.asarray(inputs, float)
        gram = inputs.T @ inputs + self.ridge * np.eye(inputs.shape[1])
        self.weights = np.linalg.solve(gram, inputs.T @ targets)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Weighs the inputs."""
        return inputs @ self.weights


def extra_trees() -> Regressor:
    """The paper's extremely randomized trees, from scikit-learn."""
    return import_extra("sklearn.ensemble", "trees").ExtraTreesRegressor(10, min_samples_leaf=20)


class FittedValues:
    """Action values as one fitted copy of a regressor for each action."""

    def __init__(
        self,
        regressor: Regressor,
        inputs: np.ndarray,
        actions: np.ndarray,
        targets: np.ndarray,
        num_actions: int,
    ) -> None:
        """Fits `[N]` targets. An action that was never taken gets the value zero."""
        self.targets, self._num_actions = targets, num_actions
        self._models: dict[int, Any] = {}
        for action in np.intersect1d(actions, range(num_actions)):
            model = self._models[action] = copy.deepcopy(regressor)
            _seed(model, int(action))
            model.fit(inputs[actions == action], targets[actions == action])

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The value of every action, `[N, A]`, at inputs `[N, F]`."""
        values = np.zeros((len(inputs), self._num_actions), np.float32)
        for action, model in self._models.items():
            values[:, action] = np.ravel(model.predict(inputs))
        return values


def _seed(model: Any, seed: int) -> None:
    """Fills in every open `random_state`, since the same data must give the same fit."""
    parts = model.get_params().values() if hasattr(model, "get_params") else ()
    for part in model, *parts:
        if getattr(part, "random_state", 0) is None:
            part.random_state = seed


def fitted_q_iteration(
    regressor: Regressor,
    x_tm1: np.ndarray,
    a_tm1: np.ndarray,
    r_t: np.ndarray,
    discount_t: np.ndarray,
    x_t: np.ndarray,
    *,
    num_actions: int,
    num_iterations: int,
    allowed_t: np.ndarray | None = None,
    start: FittedValues | None = None,
) -> FittedValues:
    """Regresses on the Q-learning targets of N transitions, again and again.

    Args:
        regressor: It is copied, and itself left unfitted.
        x_tm1: The inputs before each step, `[N, F]`.
        a_tm1: The actions, `[N]`.
        r_t: The rewards, `[N]`.
        discount_t: γ, or zero where the step terminated, `[N]`.
        x_t: The inputs after each step, `[N, F]`.
        num_actions: A.
        num_iterations: How many regressions; each looks one step further ahead.
        allowed_t: The actions that are allowed after each step, `[N, A]`; by default all.
        start: The values to go on from; by default zero.
    """
    values = start or FittedValues(regressor, x_tm1[:0], a_tm1[:0], r_t[:0], num_actions)
    allowed = True if allowed_t is None else allowed_t
    for _ in range(num_iterations):
        v_t = values(x_t).max(1, where=allowed, initial=np.finfo(np.float32).min)
        targets = np.clip(r_t + discount_t * v_t, -LARGEST_TARGET, LARGEST_TARGET).astype(
            np.float32
        )
        values = FittedValues(regressor, x_tm1, a_tm1, targets, num_actions)
    return values
