"""The rows of the table of scores: every preset that learns a policy, and what it should reach."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Row(NamedTuple):
    """A script's command, how many seeds it runs, and the return that they should reach."""

    command: str
    seeds: int
    goal: float | None

    @property
    def is_long(self) -> bool:
        """Whether it takes minutes or hours for each seed."""
        return any(self.command == row.command for row in SECTIONS["Atari and MuJoCo"])

    @property
    def episodes(self) -> int:
        """Of the final evaluation: enough that luck seldom decides a goal, where they are cheap."""
        if self.is_long or self.command.startswith("pets"):
            return 20
        return 100 if re.search("gymnasium:|MinAtar|zero|trees", self.command) else 1000


_CARTPOLE, _ACROBOT, _CAR = "CartPole-v1", "Acrobot-v1", "MountainCar-v0"
_PENDULUM, _THROTTLE = "Pendulum-v1", "MountainCarContinuous-v0"

# The scores of DQN and of the best agent in Young and Tian (2019).
_MINATAR = {
    "MinAtar/Asterix": (17, 20),
    "MinAtar/Breakout": (10, 17),
    "MinAtar/Freeway": (50, 50),
    "MinAtar/Seaquest": (20, 20),
    "MinAtar/SpaceInvaders": (45, 185),
}
# The score and the steps in rl-baselines3-zoo's benchmark.md.
_ZOO = {
    "dqn": {_CARTPOLE: "500 at 50k", _ACROBOT: "−76.6 at 100k", _CAR: "−100.8 at 120k"},
    "ppo": {
        _CARTPOLE: "500 at 100k",
        _ACROBOT: "−73.5 at 1M",
        _CAR: "−110.4 at 1M",
        _PENDULUM: "−172.2 at 100k",
        _THROTTLE: "88.3 at 20k",
    },
    "ddpg": {_PENDULUM: "−152 at 20k", _THROTTLE: "93.5 at 300k"},
    "td3": {_PENDULUM: "−152 at 20k", _THROTTLE: "93.5 at 300k"},
    "sac": {_PENDULUM: "−157.0 at 20k", _THROTTLE: "94.7 at 50k"},
}
# CleanRL's training returns at 1M steps, on the v4 tasks.
_RUNNERS = tuple(f"gymnasium:{robot}-v5" for robot in ("HalfCheetah", "Hopper", "Walker2d"))
_CLEANRL = {
    script: dict(zip(_RUNNERS, scores, strict=True))
    for script, scores in {
        "ppo": (1443, 2383, 2288),
        "td3": (9583, 3135, 4058),
        "sac": (9635, 2310, 3591),
    }.items()
}
_CHEETAH, _PONG = _RUNNERS[0], "ALE/Pong-v5"
PUBLISHED = {
    **{f"{x} --env={env}": f"{y} at 1M" for x, ys in _CLEANRL.items() for env, y in ys.items()},
    f"ppo --env={_PONG}": "20.5 at 10M",
    **{f"{x} --env={env}": score for x, scores in _ZOO.items() for env, score in scores.items()},
    f"dqn --env={_CARTPOLE} --head=quantile": "500 at 50k",
    **{f"dqn --env={game}": f"{dqn} at 5M" for game, (dqn, _) in _MINATAR.items()},
    **{
        f"{x} --env={game}": f"best agent: {best} at 5M"
        for x in ("rainbow", "pqn", "ppo", "a2c", "reinforce", "alphazero", "muzero")
        for game, (_, best) in _MINATAR.items()
    },
}


def _rows(
    scripts: str, goals: Mapping[str, float | None], seeds: int, flags: str = ""
) -> list[Row]:
    return [
        Row(f"{script} --env={env} {flag}".strip(), seeds, goal)
        for script in scripts.split()
        for env, goal in goals.items()
        for flag in flags.split() or [""]
    ]


def _algorithms(names: str) -> str:
    return " ".join(f"--algorithm={name}" for name in names.split())


_TABULAR = "q_learning double_q sarsa expected_sarsa n_step_sarsa sarsa_lambda q_lambda monte_carlo"
_DQN_CHOICES = (
    "--double --dueling --prioritized --n_step=3 --noisy --action_input --head=categorical "
    "--head=quantile"
)
_DYNA = _algorithms("dyna_q dyna_q_plus prioritized_sweeping")
_ON_POLICY, _OFF_POLICY = "reinforce a2c ppo", "ddpg td3 sac"
_FINITE = {"Taxi": 7, "FrozenLake": 0.7, "FrozenLake8x8": 0.8, "CliffWalking": -13}

SECTIONS = {
    "Tables and linear values": [
        *_rows("tabular", {"Taxi": 7}, 32, _algorithms(_TABULAR)),
        *_rows("tabular", {"Rooms-Episodic": 100, "CliffWalking": -13, "DynaMaze": 1}, 32),
        *_rows("linear", {_CAR: -115}, 32, _algorithms("sarsa_lambda true_online_sarsa")),
        *_rows("linear", {_CAR: -130}, 8, _algorithms("lspi fqi")),
        *_rows("linear", {_ACROBOT: -100}, 8, _algorithms("sarsa_lambda lspi")),
        *_rows("linear", {_CARTPOLE: 475}, 8, _algorithms("sarsa q_learning lspi fqi")),
        *_rows("linear", {_CARTPOLE: 475}, 4, _algorithms("fqi_trees")),
    ],
    "Deep Q-learning": [
        *_rows("dqn", {_CARTPOLE: 475}, 32),
        *_rows("dqn", {_ACROBOT: -85, _CAR: -115}, 16),
        *_rows("dqn", {_CARTPOLE: 475}, 32, _DQN_CHOICES),
        *_rows("dqn", {_CARTPOLE: 475}, 8, "--noreplay --notarget_network"),
        *_rows("rainbow", {_CARTPOLE: 475}, 8),
        *_rows("rainbow", {_ACROBOT: -85, _CAR: -115}, 5),
        *_rows("pqn", {_CARTPOLE: 475}, 16),
        *_rows("pqn", {_ACROBOT: -85, _CAR: -115}, 8),
        *_rows("pqn", {"gymnasium:LunarLander-v3": 200}, 2),
    ],
    "Policy gradients": [
        *_rows(_ON_POLICY, {_CARTPOLE: 475, _ACROBOT: -80, _CAR: -115}, 8),
        *_rows(_ON_POLICY, {_PENDULUM: -175, _THROTTLE: 90}, 8),
        *_rows("reinforce", {_CARTPOLE: 475, _ACROBOT: -100}, 8, "--nobaseline"),
        *_rows(_ON_POLICY, _FINITE, 8),
        *_rows("ppo", {"Probe/Recall": 0.95}, 8, "--norecurrent --recurrent"),
        *_rows(_OFF_POLICY, {_PENDULUM: -160, _THROTTLE: 90}, 8),
        *_rows(f"ppo {_OFF_POLICY}", {"gymnasium:InvertedPendulum-v5": 950}, 5),
    ],
    "Model-based agents": [
        *_rows("dyna", {"Taxi": 7, "FrozenLake": 0.7}, 8, _DYNA),
        *_rows("dyna", {"DynaMaze": 1}, 8),
        *_rows("pets", {_PENDULUM: -200}, 4),
        *_rows("pets", {_CARTPOLE: 475, _ACROBOT: -100}, 2),
        *_rows("alphazero muzero", {_CARTPOLE: 475}, 8),
        *_rows("alphazero muzero", {_ACROBOT: -85, "FrozenLake": 0.7}, 4),
    ],
    "MinAtar": [
        *_rows("dqn", {game: dqn for game, (dqn, _) in _MINATAR.items()}, 2),
        *_rows("pqn", {game: best for game, (_, best) in _MINATAR.items()}, 2),
        *_rows("ppo", {"MinAtar/Breakout": 10, "MinAtar/Seaquest": 20}, 2),
        *_rows("rainbow a2c reinforce alphazero muzero", {"MinAtar/Breakout": 10}, 2),
    ],
    "Atari and MuJoCo": [
        *_rows("pqn", {_PONG: 18}, 3),
        *_rows("pqn", {"ALE/Breakout-v5": 100}, 1),
        *_rows("dqn ppo", {_PONG: 15}, 1),
        *_rows("rainbow a2c", {_PONG: None}, 1),
        *_rows("ppo", _CLEANRL["ppo"] | {_CHEETAH: 4000}, 5),
        *_rows("ppo", {_CHEETAH: None}, 2, "--recurrent"),
        *_rows("sac", _CLEANRL["sac"], 2),
        *_rows("td3", {_CHEETAH: _CLEANRL["td3"][_CHEETAH]}, 2),
        *_rows("ddpg", {_CHEETAH: None}, 2),
    ],
}
