import json
import signal
import subprocess
import sys
import time

import pytest

import rljax
from experiments import tabular
from experiments.dqn import PRESETS
from rljax.agents import DQN, QLearning
from rljax.cli.family import Family
from rljax.cli.flags import Flags
from rljax.cli.request import resolve
from rljax.reporting import plots
from rljax.running.sweep.grid import Grid
from rljax.settings import settings_of
from tests.helpers import Coin, StopError, assert_same_runs, contents, refused, stop_after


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
        ("--gamma=0.5 --sweep=gamma=0.9,1", "--gamma has no effect, since it is also swept"),
        ("--env_param=force=1 --sweep=env.force=2,3", "--env_param=force has no effect"),
        ("--allow_code_changes", "no effect without resume"),
        ("--seed=4294967296", "seed must be at most 4,294,967,295"),
        ("--out=", "--out needs a folder"),
        ("CartPole-v1", "unexpected argument"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(flag, message, capsys, compilations, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(*flag.split(), agent=DQN, presets=PRESETS)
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


BOLD = {("CartPole-v1", "tag=bold"): {"growth": 0.25, "num_envs": 4}}


@pytest.fixture
def no_drawing(monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_, **__: None)


def refusal(capsys, *flags, **options):
    with pytest.raises(SystemExit, match="2"):
        main(*flags, **options)
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.usefixtures("no_drawing")
def test_a_swept_value_gives_the_run_that_its_flag_gives(capsys):
    def run(*flags, presets=BOLD):
        return main("--total_steps=1000", *flags, presets=presets).runs

    alone = [run(f"--tag={tag}", f"--out={tag}")[0] for tag in ("bold", "plain")]
    swept = run("--sweep=tag=bold,plain", "--out=both")
    assert_same_runs(swept, alone)
    agents = [Coin(tag="bold", growth=0.25, num_envs=4), Coin()]
    assert [one.agent for one in rljax.load("both", Coin).runs] == agents
    assert [one.agent for one in run("--out=both", "--resume", presets={})] == agents
    assert "growth" in refusal(capsys, "--out=both", "--resume", "--growth=0.25", presets=BOLD)
    assert rljax.compare(["both", "bold", "plain"]).agents == ["Coin tag=bold", "Coin tag=plain"]
    grid = resolve(Family({"": Coin}, BOLD, "CartPole"), {"sweep": ["tag=bold"], "growth": 1}).grid
    assert grid.variants[0].agent == Coin(tag="bold", growth=1, num_envs=4)


def test_swept_heads_get_their_presets():
    family, heads = Family({"": DQN}, PRESETS, "CartPole"), ["scalar", "categorical", "quantile"]
    grid = resolve(family, {"sweep": [f"head={','.join(heads)}", "env.gravity=1,2"]}).grid
    alone = [resolve(family, {"head": head}).grid.agent for head in heads for _ in range(2)]
    assert [variant.agent for variant in grid.variants] == alone


def test_swept_values_whose_presets_differ_in_their_budgets_need_the_flag(capsys):
    presets = {("*", "tag=bold"): {"total_steps": 20}}
    line = refusal(capsys, "--sweep=tag=plain,bold", presets=presets)
    assert "differ in total_steps (100000 and 20)" in line
    family = Family({"": Coin}, presets, "CartPole")
    assert resolve(family, {"sweep": ["tag=bold"]}).budget.total_steps == 20
    assert resolve(family, {"sweep": ["tag=plain,bold"], "total_steps": 6}).budget.total_steps == 6


@pytest.mark.usefixtures("no_drawing")
def test_a_sweep_of_format_1_resumes_as_it_was(tmp_path):
    first = main("--total_steps=1000", "--sweep=tag=bold,plain")
    (path,) = tmp_path.glob("runs/*/config.json")
    saved = json.loads(path.read_text()) | {"format_version": 1}
    path.write_text(json.dumps({n: x for n, x in saved.items() if n not in ("code", "presets")}))
    command = "--total_steps=1000", "--sweep=tag=bold,plain", "--tag=other", "--resume"
    for more in [], [f"--out={path.parent}"]:
        assert main(*command, *more, presets=BOLD).seconds == first.seconds


def test_python_refuses_a_setting_without_effect():
    class Gentle(DQN):
        huber_delta = 5.0

    for agent, name in (DQN(huber_delta=5), "huber_delta"), (QLearning(bins=3), "bins"):
        with refused(f"{name} has no effect without"):
            rljax.train(agent, "Taxi", 100)
    env = rljax.envs.make("CartPole")
    Grid(Gentle(), env, [0], {})
    Grid(DQN(huber_delta=5), env, [0], {"loss": ["squared", "huber"]})


@pytest.mark.usefixtures("no_drawing")
def test_a_preset_s_unused_setting_trains_loads_and_resumes(capsys):
    flags = "--env=Rooms", "--total_steps=100", "--out=run", "--resume"
    first = main(*flags, agent=QLearning, presets={"*": {"bins": 3}})
    assert "no checkpoint, so it begins afresh" in capsys.readouterr().out
    (run,) = rljax.load("run").runs
    assert rljax.train(run.agent, run.env, 100, out="run", resume=True).seconds == first.seconds


@pytest.mark.usefixtures("no_drawing")
def test_resuming_names_its_step_and_takes_the_largest_seed(capsys):
    options = {"out": "run", "checkpoint_seconds": 0, "callback": stop_after(1)}
    with pytest.raises(StopError):
        rljax.train(Coin(), "CartPole", 1000, [2**32 - 1], **options)
    for flags in [], [f"--seed={2**32 - 1}"]:
        assert main("--out=run", "--resume", *flags).runs[0].seed == 2**32 - 1
    assert "Resumed run from step 100.\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("env", "is_tuned"), [("gymnasium:Reacher-v5", False), ("CartPole", True), ("Acrobot", True)]
)
def test_help_says_when_there_is_no_preset(env, is_tuned, capsys):
    with pytest.raises(SystemExit, match="0"):
        main("--help", f"--env={env}", agent=DQN, presets={"*": {"gamma": 0.5}, **PRESETS})
    text = capsys.readouterr().out
    assert (f"Defaults are those for {env}" in text) == is_tuned == ("is no preset" not in text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_flagfiles_from_windows_are_read(encoding, tmp_path, capsys):
    (tmp_path / "a").write_bytes("--tag=é\r\n\r\n// Note\r\n--flagfile=b\r\n".encode(encoding))
    (tmp_path / "b").write_bytes("--growth=2\r\n--num_envs=3".encode(encoding))
    flags = Flags()
    flags.define("", Coin)
    given = flags.parse(["", "--flagfile", "a", "--num_envs=4"])
    assert given == {"tag": "é", "growth": 2, "num_envs": 4}
    (tmp_path / "b").write_text("--flagfile=./a")
    assert "includes itself" in refusal(capsys, "--flagfile=a")
