"""A call of every public function, with random arguments for any batch axes.

In a signature, each letter is an array's kind. A sequence has time before its batch axes.
"""

import functools

import jax
import numpy as np

from rljax import losses

T = 5
ATOMS, TAUS = np.float32([-2, -0.5, 0, 3]), np.float32([0.1, 0.4, 0.6, 0.9])
RANGE = {"min_value": -2.0, "max_value": 3.0, "num_bins": 4}
PAIR = {"tx_pair": "SIGNED_LOGP1_PAIR"}

# Each is a signature and keywords. All of these take `done_t`, and are in rlax.
SEQUENCES = {
    "lambda_returns": ("vdvd", {}),
    "discounted_returns": ("vdv", {}),
    "n_step_bootstrapped_returns": ("vdv3d", {}),
    "truncated_generalized_advantage_estimation": ("vdd+", {}),
    "td_lambda": ("vvdvd", {}),
    "sarsa_lambda": ("qavdqa", {"lambda_": 0.7}),
    "q_lambda": ("qavdqd", {}),
    "general_off_policy_returns_from_q_and_v": ("-vvd-", {}),
    "general_off_policy_returns_from_action_values": ("qavdrp", {}),
    "retrace": ("qqaavdpu", {"lambda_": 0.7}),
    "retrace_continuous": ("v-vvd-", {"lambda_": 0.7}),
    "importance_corrected_td_errors": ("vdrd+", {}),
    "vtrace": ("vvvdrd", {"clip_rho_threshold": 1.5}),
    "leaky_vtrace": ("vvvdr", {"alpha_": 0.3, "lambda_": 0.7}),
    "vtrace_td_error_and_advantage": ("vvvdrd", {"clip_pg_rho_threshold": 1.5}),
    "leaky_vtrace_td_error_and_advantage": ("vvvdr", {"alpha": 0.3, "clip_rho_threshold": 0.8}),
    "transformed_lambda_returns": ("Xvdvd", {}),
    "transformed_n_step_returns": ("Xvdv3", {}),
    "transformed_general_off_policy_returns_from_action_values": ("Xqavdrp", {}),
    "transformed_q_lambda": ("qavdqd", PAIR),
    "transformed_retrace": ("qqaavdpu", {"lambda_": 0.7, **PAIR}),
    "transformed_n_step_q_learning": ("qaqavd3", PAIR),
    "pixel_control_loss": ("oacd", {"cell_size": 2}),
}
STEPS = {
    "persistent_q_learning": ("qavdq", {"action_gap_scale": 0.3}),
    "qv_learning": ("qavdv", {}),
    "qv_max": ("vvdq", {}),
    "categorical_td_learning": ("ZnvdZn", {}),
    "quantile_expected_sarsa": ("mUavdmp", {"huber_param": 0.7}),
    "qpg_loss": ("mm", {}),
    "rm_loss": ("mm", {}),
    "rpg_loss": ("mm", {}),
    "expectile_loss": ("vv", {"expectile": 0.8}),
    "likelihood": ("uu", {}),
    "log_loss": ("uu", {}),
    "clip_gradient": ("q<>", {}),
    "transform_to_2hot": ("q", RANGE),
    "transform_from_2hot": ("l", RANGE),
    "transform_to_2hot_nonlinear": ("qZ", {}),
    "transform_from_2hot_nonlinear": ("lZ", {}),
    "logit": ("p", {}),
    "power": ("q", {"p": 0.5}),
    "signed_parabolic": ("q", {"eps": 0.1}),
    **dict.fromkeys(["identity", "sigmoid", "signed_logp1", "signed_expm1"], ("q", {})),
    **dict.fromkeys(["signed_hyperbolic", "hyperbolic_sin", "hyperbolic_arcsin"], ("q", {})),
}
# Their values are tested in their own files.
OTHER_SEQUENCES = {
    "n_step_returns": ("vdv3", {}),
    "q_lambda_returns": ("vdqd", {}),
    "generalized_advantages": ("vvdvd", {}),
}
OTHER_STEPS = {
    "td_target": ("vdv", {}),
    "select_action": ("qa", {}),
    "td_learning": ("vvdv", {}),
    "sarsa": ("qavdqa", {}),
    "expected_sarsa": ("qavdqp", {}),
    "q_learning": ("qavdq", {}),
    "double_q_learning": ("qavdqq", {}),
    "categorical_l2_project": ("ZnZ", {}),
    "categorical_q_learning": ("ZlavdZl", {}),
    "categorical_double_q_learning": ("ZlavdZlq", {}),
    "quantile_regression_loss": ("nUq", {}),
    "quantile_q_learning": ("mUavdmm", {}),
    "policy_gradient_loss": ("mAnn", {}),
    "entropy_loss": ("mn", {}),
    "clipped_surrogate_pg_loss": ("nn", {"epsilon": 0.2}),
    "clipped_value_loss": ("vvv", {"epsilon": 0.2}),
    "score_function_loss": ("vv", {}),
    "dpg_loss": ("qq", {"dqda_clipping": 0.5}),
    "clipped_double_q_learning": ("qvdq", {}),
    "soft_values": ("qv", {"temperature": 0.2}),
    "soft_policy_loss": ("qv", {"temperature": 0.2}),
    "temperature_loss": (">v<", {}),
    "gaussian_loss": ("qqq", {"beta": 0.5}),
    "termination_loss": ("va", {}),
    "consistency_loss": ("qq", {}),
    "search_policy_loss": ("qp", {}),
    "l2_loss": ("qq", {}),
    "importance_weights": ("p", {"exponent": 0.5}),
    "transform_to_hl_gauss": ("v", RANGE),
    "transform_from_hl_gauss": ("n", RANGE),
    **dict.fromkeys(["huber_loss", "log_probabilities", "softmax_entropy"], ("q", {})),
    "standardize": ("q", {}),
}
CALLS = SEQUENCES | STEPS | OTHER_SEQUENCES | OTHER_STEPS
SHARED = {"3": 3, "<": -0.1, ">": 0.2, "Z": ATOMS, "U": TAUS}


def is_sequence(name):
    return name in SEQUENCES | OTHER_SEQUENCES


def arrays(name, batch):
    """The arguments that have batch axes."""
    rng, drawn = np.random.default_rng(0), []
    for kind in CALLS[name][0]:
        if kind in SHARED or kind == "X":
            continue
        steps = T + (kind in "+oc") - (kind == "-")
        shape = (steps, *batch) if is_sequence(name) else batch
        own = {"q": (3,), "n": (4,), "m": (4, 3), "l": (3, 4), "o": (4, 6, 2), "c": (2, 3, 3)}
        match kind:
            case "a" | "A":
                x = rng.integers(3, size=shape + (4,) * (kind == "A"))
            case "d":
                x = rng.choice([0, 0.5, 0.8, 0.9, 0.95], shape)
            case "r" | "u":
                x = rng.uniform(0.1, 2 if kind == "r" else 0.9, shape)
            case "p":
                x = rng.dirichlet(np.ones(3), shape)
            case _:
                x = rng.normal(size=shape + own.get(kind, ()))
        drawn.append(np.asarray(x, np.int32 if kind in "aA" else np.float32))
    return drawn


def function(name, module=losses, **more):
    """`module`'s function, waiting for `arrays`."""
    kinds, options = CALLS[name]
    pair = module.SIGNED_LOGP1_PAIR
    options = options | ({"tx_pair": pair} if "tx_pair" in options else {}) | more
    shared = jax.tree.map(lambda x: jax.numpy.asarray(x) if np.ndim(x) else x, SHARED) | {"X": pair}

    def call(*args, **keywords):
        rest = iter(args)
        given = [shared[kind] if kind in shared else next(rest) for kind in kinds]
        return functools.partial(getattr(module, name), **options)(*given, **keywords)

    return call
