"""DQN: Mnih et al. (2015), "Human-level control through deep reinforcement learning".

Each of its extensions is an independent choice. Rainbow (Hessel et al., 2018) takes six at once.
As for every agent, `rljax.loop` takes the actions of `act`, and hands the steps to `update`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, networks, trees
from rljax.errors import InputError
from rljax.parts import largest_rewards, minibatches, policies, schedules, units
from rljax.parts.approximators import Approximator, DeepSettings, clip_rewards, dense_layers, torso
from rljax.parts.optimizers import make_optimizer
from rljax.parts.policies import EpsilonSettings
from rljax.parts.replaying import N_STEPS, ReplaySettings, paced
from rljax.replay import Batch, Experience
from rljax.settings import POSITIVE, UNIT, Range, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition, count_actions

_ATOMS = Range(lambda x: 2 <= x <= 1000, "from 2 to 1,000")


class DQNState(NamedTuple):
    """All that DQN learns and stores."""

    params: PyTree  # θ
    target_params: PyTree  # θ⁻; None without a target network.
    opt_state: optax.OptState
    replay: Experience  # D


class DQN(ReplaySettings, EpsilonSettings, units.ValueUnitSettings, DeepSettings):
    """Q-learning with a neural network, experience replay and a target network."""

    learning_rate = 3e-3
    updates_per_step = 0.3
    epsilon_end = 0.3

    replay: bool = setting(
        True, "Off, each time step makes one update, on its own transitions alone.", static=True
    )
    target_network: bool = setting(
        True, "Off, targets come from the network that is learning.", static=True
    )
    target_period: int = setting(200, "Steps between copies to the target network.", POSITIVE)
    loss: str = setting("squared", "The scalar head's loss.", choices=("squared", "huber"))
    huber_delta: float = setting(1.0, "The error at which Huber's loss turns linear.", POSITIVE)
    action_input: bool = setting(
        False, "The network takes a state and an action, and gives one value.", static=True
    )

    n_step: int = setting(1, "Rewards in a return before it bootstraps.", N_STEPS, static=True)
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

    def q_network(self, env: Environment) -> Approximator:
        """From observations to `[B, A, size]`: each action's value, or its distribution."""
        noise = {"noisy": self.noisy, "initial_noise": self.initial_noise}
        layers = torso(self, env), dense_layers(self, self.action_input, **noise)
        shape = count_actions(self, env), 1 if self.head == "scalar" else self.num_atoms
        module = networks.QNetwork(*layers, *shape, self.dueling, self.action_input)
        return Approximator(module, self, env)

    def init_params(self, key: Array, env: Environment) -> PyTree:
        """Draws θ. It also holds the rewards' size, which the outputs or C51's atoms follow."""
        params = self.q_network(env).init(key)
        if self.head != "categorical":
            return params | units.reward_statistics(self)
        follows = self.min_return is None or self.max_return is None
        least = 0.0 if self.normalize_rewards else 1.0
        return largest_rewards.start(params, least) if follows else params

    def init(self, key: Array, context: Context) -> DQNState:
        """Starts with random weights θ, a target network θ⁻ = θ, and an empty replay."""
        env, size = context.env, self.buffer_size if self.replay else self.rollout_size
        params = self.init_params(key, env)
        opt_state = make_optimizer(self, context).init(params["params"])
        replay = Experience.empty(env, size, self.num_envs, self.n_step, self.prioritized)
        return DQNState(params, params if self.target_network else None, opt_state, replay)

    def q_values(
        self, env: Environment, params: PyTree, obs: PyTree, key: Array | None = None
    ) -> Array:
        """The value of every action, `[B, A]`, at observations `[B, ...]`. A key adds any noise."""
        outputs = self.q_network(env)(params, obs, key=key)
        return self._means(env, params, units.value_unit(params) * outputs)

    def act(
        self, key: Array, context: Context, params: PyTree, memory: None, obs: PyTree
    ) -> tuple[Array, None]:
        """Takes a random action with probability ε, and otherwise the one of the highest value."""
        noise_key = jax.random.fold_in(key, 0) if context.training else None
        q = self.q_values(context.env, params, trees.batch_of_one(obs), noise_key)[0]
        epsilon = policies.epsilon(self, context)
        return policies.epsilon_greedy(key, q, epsilon, context.env.action_mask(obs)), None

    def batch_loss(
        self, key: Array, env: Environment, params: PyTree, target_params: PyTree, batch: Batch
    ) -> tuple[Array, Metrics]:
        """The whole loss, and metrics. Prioritized replay reads `"priority"`, `[B]`, from them."""
        network, unit = self.q_network(env), units.value_unit(params)
        target_key, selector_key, online_key = jax.random.split(key, 3)
        z_tm1 = unit * network.learning(online_key, params, batch.obs)
        z_t = units.value_unit(target_params) * network(
            target_params, batch.next_obs, key=target_key
        )
        q_tm1, q_t = self._means(env, params, z_tm1), self._means(env, target_params, z_t)

        # The next action is the best allowed one, by the target network or, if double, by θ.
        selector = q_t
        if self.double:
            online = network(jax.lax.stop_gradient(params), batch.next_obs, key=selector_key)
            selector = self._means(env, params, online)
        selector = policies.mask_values(selector, jax.vmap(env.action_mask)(batch.next_obs))

        step = batch.action, batch.reward, batch.discount
        if self.head == "scalar":  # Mnih et al. (2015)
            each = self.td_loss(q_tm1, *step, q_t, selector)
            priority = jnp.abs(losses.double_q_learning(q_tm1, *step, q_t, selector))
        elif self.head == "categorical":  # Bellemare et al. (2017)
            atoms, target_atoms = self._atoms(env, params), self._atoms(env, target_params)
            each = priority = losses.categorical_double_q_learning(
                atoms, z_tm1, *step, target_atoms, z_t, selector
            )
        else:  # Dabney et al. (2018)
            taus = (jnp.arange(self.num_atoms, dtype=jnp.float32) + 0.5) / self.num_atoms
            each = priority = losses.quantile_q_learning(
                z_tm1.mT, taus, *step, selector[:, None], z_t.mT, self.huber_delta
            )
        if self.head != "scalar" and type(self).td_loss is not DQN.td_loss:
            raise InputError(f"{type(self).__name__}'s td_loss has no effect without head=scalar")
        loss, q_value = (batch.weight * each).mean(), losses.select_action(q_tm1, batch.action)
        metrics = {"td_loss": loss, "q_value": q_value.mean(), "priority": priority / unit}
        return loss / unit**2, metrics

    def td_loss(
        self, q_tm1: Array, a_tm1: Array, r_t: Array, discount_t: Array, q_t: Array, selector: Array
    ) -> Array:
        """Each transition's loss, `[B]`, on the error y − Q(s, a; θ). Values are `[B, A]`.

        The target is y = r + γ max Q(s′, ·; θ⁻), where `selector` says which action is the max.
        `discount_t` is γ, or zero where the episode terminated, so that y is then r alone.
        """
        y = losses.td_target(r_t, discount_t, losses.select_action(q_t, selector.argmax(-1)))
        error = y - losses.select_action(q_tm1, a_tm1)
        if self.loss == "huber":
            return losses.huber_loss(error, self.huber_delta)
        return losses.l2_loss(error)

    def update(
        self, key: Array, context: Context, state: DQNState, rollout: Transition
    ) -> tuple[DQNState, Metrics]:
        """Stores the rollout, takes gradient steps on replayed batches, and copies θ to θ⁻."""
        env, optimizer = context.env, make_optimizer(self, context)
        rollout = clip_rewards(self, rollout)
        params = largest_rewards.add(state.params, rollout) | units.count_in(state.params, rollout)
        replay = state.replay.add(rollout)
        beta = schedules.anneal(self.importance_exponent, 1.0, context.progress)

        def sgd_step(carry: tuple, key: Array, number: Array) -> tuple[tuple, Metrics]:
            params, opt_state, priorities = carry
            stored = replay.replace(priorities=priorities)
            if self.replay:
                batch = stored.sample(key, self.batch_size, self.gamma, beta)
            else:
                batch = stored.newest(self.rollout_length - 1 - number, self.gamma)
            target_params = state.target_params if self.target_network else params
            key = jax.random.fold_in(key, 1)

            def loss_fn(weights: PyTree) -> tuple[Array, Metrics]:
                return self.batch_loss(key, env, params | {"params": weights}, target_params, batch)

            grads, metrics = jax.grad(loss_fn, has_aux=True)(params["params"])
            weights, opt_state = optimizer.step(params["params"], opt_state, grads, loss_fn)
            learned = self.q_network(env).track(key, params, batch.obs) | {"params": weights}
            stored = stored.reprioritize(
                batch, metrics.pop("priority", None), self.priority_exponent
            )
            return (learned, opt_state, stored.priorities), metrics

        carry = params, state.opt_state, replay.priorities
        if self.replay:
            carry, metrics = paced(self, context, key, sgd_step, carry, replay.warm_up)
        else:
            rows = jax.random.split(key, self.rollout_length), jnp.arange(self.rollout_length)
            carry, metrics = trees.scan_rows(lambda x, row: sgd_step(x, *row), carry, rows)
            metrics = minibatches.averaged(metrics, self.rollout_length)
        (params, opt_state, priorities), target_params = carry, state.target_params
        if self.target_network:
            is_due = schedules.is_due(self.target_period, self, context)
            target_params = jax.lax.cond(is_due, lambda: params, lambda: state.target_params)
        replay = replay.replace(priorities=priorities)
        return DQNState(params, target_params, opt_state, replay), metrics

    def return_range(self, env: Environment, params: PyTree = None) -> tuple[ArrayLike, ArrayLike]:
        """C51's end atoms. By default they hold any return of the rewards that `params` saw."""
        horizon = 1 / jnp.where(self.gamma < 1, 1 - self.gamma, 1 / env.max_steps)
        limit = jnp.asarray(largest_rewards.largest_return(params, horizon))
        return (
            -limit if self.min_return is None else self.min_return,
            limit if self.max_return is None else self.max_return,
        )

    def _atoms(self, env: Environment, params: PyTree) -> Array:
        return jnp.linspace(*self.return_range(env, params), self.num_atoms, dtype=jnp.float32)

    def _means(self, env: Environment, params: PyTree, outputs: Array) -> Array:
        """The values, `[B, A]`, that the network's outputs stand for."""
        if self.head == "categorical":
            return (jax.nn.softmax(outputs) * self._atoms(env, params)).sum(-1)
        return outputs[..., 0] if self.head == "scalar" else outputs.mean(-1)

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
        """Refuses continuous actions, and settings that contradict each other."""
        count_actions(self, env)
        super().check(env)
        if self.prioritized and not self.replay:
            raise InputError("prioritized needs replay")
        if self.head == "categorical":
            low, high = map(float, jnp.array(self.return_range(env)))
            if low >= high:
                advice = "; give both" if self.min_return is None or self.max_return is None else ""
                raise InputError(
                    f"min_return ({low:g}) must be below max_return ({high:g}){advice}"
                )


class Rainbow(DQN):
    """DQN with double, dueling, prioritized, multi-step, distributional and noisy learning."""

    double = dueling = prioritized = noisy = True
    n_step = 3
    head = "categorical"
    epsilon_start = epsilon_end = 0.0
