"""Pure TD errors, targets, returns and losses. They need nothing else of rljax.

A suffix gives an argument's time: `q_tm1` is at t - 1, `r_t` at t. `discount_t` is γ, or zero
where the step terminated. A truncated step keeps its γ. Shapes are checked by chex, because
broadcasting `[B]` against `[B, 1]` is the classic silent error in a TD loss.
"""

from rljax.losses.continuous import (
    clipped_double_q_learning,
    dpg_loss,
    soft_policy_loss,
    soft_values,
    temperature_loss,
)
from rljax.losses.distributional import (
    categorical_double_q_learning,
    categorical_l2_project,
    categorical_q_learning,
    quantile_q_learning,
    quantile_regression_loss,
)
from rljax.losses.models import (
    consistency_loss,
    gaussian_loss,
    search_policy_loss,
    termination_loss,
)
from rljax.losses.one_step import (
    double_q_learning,
    expected_sarsa,
    q_learning,
    sarsa,
    select_action,
    td_learning,
    td_target,
)
from rljax.losses.policy_gradients import (
    clipped_surrogate_pg_loss,
    clipped_value_loss,
    entropy_loss,
    log_probabilities,
    policy_gradient_loss,
    score_function_loss,
    softmax_entropy,
    standardize,
)
from rljax.losses.regression import huber_loss, importance_weights, l2_loss
from rljax.losses.returns import (
    discounted_returns,
    generalized_advantages,
    lambda_returns,
    n_step_returns,
    q_lambda_returns,
)

__all__ = [
    "categorical_double_q_learning",
    "categorical_l2_project",
    "categorical_q_learning",
    "clipped_double_q_learning",
    "clipped_surrogate_pg_loss",
    "clipped_value_loss",
    "consistency_loss",
    "discounted_returns",
    "double_q_learning",
    "dpg_loss",
    "entropy_loss",
    "expected_sarsa",
    "gaussian_loss",
    "generalized_advantages",
    "huber_loss",
    "importance_weights",
    "l2_loss",
    "lambda_returns",
    "log_probabilities",
    "n_step_returns",
    "policy_gradient_loss",
    "q_lambda_returns",
    "q_learning",
    "quantile_q_learning",
    "quantile_regression_loss",
    "sarsa",
    "score_function_loss",
    "search_policy_loss",
    "select_action",
    "soft_policy_loss",
    "soft_values",
    "softmax_entropy",
    "standardize",
    "td_learning",
    "td_target",
    "temperature_loss",
    "termination_loss",
]
