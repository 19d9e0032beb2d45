import json
import signal
import subprocess
import sys
import time

import pytest

import rljax
from experiments import tabular
from experiments.dqn import PRESETS
from rljax.agents import DQN
from rljax.settings import settings_of
from tests.helpers import Coin, contents


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def main(*flags, agent=Coin, presets=None):
    return rljax.cli.main(agent, presets, argv=["script", *flags])


def test_help_lists_every_field_with_the_preset_of_the_environment(capsys):
    with pytest.raises(SystemExit, match="0"):
        main("--help", "--env=Acrobot-v1", agent=DQN, presets={"Acrobot-v1": {"gamma": 0.123}})
    text = capsys.readouterr().out
    for name in settings_of(DQN):
        assert name in text or name == "network"
    assert "--gamma=0.123" in text
    assert "The discount factor." in text


def test_flags_beat_a_flagfile_which_beats_a_preset(tmp_path, capsys):
    (tmp_path / "flags.txt").write_text("# A comment.\n--growth=0.25\n--seed=4\n")
    presets = {"CartPole-v1": {"growth": 0.75, "total_steps": 1000, "tag": "preset"}}
    flags = "--flagfile=flags.txt", "--seed=8", "--num_seeds=2", "--env_param=gravity=5"
    runs = main(*flags, "--sweep=env.force=5,1e1", presets=presets).runs
    assert runs[0].agent == Coin(growth=0.25, tag="preset")
    expected = [(8, 5, 5), (9, 5, 5), (8, 5, 10), (9, 5, 10)]
    assert [(run.seed, run.env.gravity, run.env.force) for run in runs] == expected
    output = capsys.readouterr().out
    assert "steps/s" in output
    assert output.count("finished") == 5
    assert "\x1b" not in output
    assert "\r" not in output


def test_resume_finds_its_folder_and_its_settings(tmp_path):
    command = "--total_steps=1e3", "--growth=0.1", "--sweep=gravity=1,2", "--env_param=force=3"
    first = main(*command)
    (folder,) = (tmp_path / "runs").iterdir()
    assert main(*command, "--resume").seconds == first.seconds
    assert main(f"--out={folder}", "--resume").seconds == first.seconds
    main(*command)
    assert len(list((tmp_path / "runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--env=Cartpole-v0", "did you mean 'CartPole-v1'?"),
        ("--gamma=1.5", "gamma must be in [0, 1], not 1.5"),
        ("--gamma=nan", "gamma must be a finite number"),
        ("--sweep=gamma=0.9,-1", "gamma must be in [0, 1], not -1"),
        ("--sweep=gamma", "--sweep needs NAME=VALUE"),
        ("--sweep=network=a", "network can only be set from Python"),
        ("--buffer_size=20", "is larger than buffer_size (20)"),
        ("--env=Pendulum-v1", "DQN needs discrete actions"),
        ("--hidden=64,wide", "hidden must be a list of whole numbers"),
        ("--hidden=64,0", "hidden must be positive"),
        ("--num_envs=2.5", "num_envs must be a whole number"),
        ("--loss=hubber", "did you mean 'huber'?"),
        ("--learning-rate=1", "did you mean '--learning_rate'?"),
        ("--num_seeds=1e9", "at most 100,000 runs"),
        ("--flagfile=absent.txt", "absent.txt"),
        ("--env_param=mass=1", "unknown setting of CartPole 'mass'"),
        ("--eval_episodes=2e9", "eval_episodes needs"),
        ("--out=", "--out needs a folder"),
        ("CartPole-v1", "unexpected argument"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(flag, message, capsys, compilations, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(flag, agent=DQN, presets=PRESETS)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not compilations
    assert not list(tmp_path.iterdir())


def test_ctrl_c_and_sigterm_each_resume_to_the_unbroken_result(tmp_path):
    command = ["-m", "experiments.tabular", "--env=Taxi", "--total_steps=5e6", "--num_evals=50"]
    command += ["--checkpoint_seconds=0", "--resume"]
    in_process = ["", *command[2:]]
    rljax.cli.main(tabular.ALGORITHMS, tabular.PRESETS, argv=[*in_process, "--out=unbroken"])
    metrics, rows = tmp_path / "broken/metrics.csv", 1
    for number, code in (signal.SIGINT, 130), (signal.SIGTERM, 143):
        process = subprocess.Popen(
            [sys.executable, *command, "--out=broken"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        while process.poll() is None and (
            not metrics.exists() or metrics.read_text().count("\n") <= rows + 4
        ):
            time.sleep(0.005)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == code
        rows = metrics.read_text().count("\n")
    assert b'"interrupted"' in contents(metrics.parent)["summary.json"]
    rljax.cli.main(tabular.ALGORITHMS, tabular.PRESETS, argv=[*in_process, "--out=broken"])

    expected, actual = contents(tmp_path / "unbroken"), contents(metrics.parent)
    assert actual["metrics.csv"] == expected["metrics.csv"]
    assert (
        json.loads(actual["summary.json"])["runs"] == json.loads(expected["summary.json"])["runs"]
    )


def test_a_preset_can_depend_on_a_flag():
    presets = {("CartPole-v1", "tag=bold"): {"growth": 0.25}}
    for tag, growth in ("bold", 0.25), ("plain", 0.5):
        result = main(f"--tag={tag}", "--total_steps=10", presets=presets)
        assert result.runs[0].agent.growth == growth
