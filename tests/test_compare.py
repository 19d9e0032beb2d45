"""Comparisons of run folders that are written here as the docs describe them."""

import csv
import json

import numpy as np
import pytest

import rljax
from rljax.cli import compare as command
from rljax.reporting.comparison import pictures, tables
from tests.helpers import refused


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save(tmp_path):
    def save(name, scores, env="CartPole-v1", kind="DQN", sweep=None, first_seed=0, **agent):
        """A score is a number, None for a run that diverged, or "" for an unfinished one."""
        seeds = len(scores) // np.prod([*map(len, (sweep or {}).values())], dtype=int)
        folder, lines, runs = tmp_path / name, ["run,step,updates,episode_return,eval_return"], []
        for run, score in enumerate(scores):
            status = {None: "diverged", "": "interrupted"}.get(score, "finished")
            lines += [f"{run},50,1,0,1", f"{run},100,2,2,{score}"][: 1 + (status == "finished")]
            steps = 100 if status == "finished" else 50
            runs.append({"status": status, "steps": steps, "updates": 1, "eval_return": score})
        config = {
            "format_version": 1,
            "env_name": env,
            "agent": {"class": kind, "double": False, "learning_rate": 0.01, **agent},
            "env": {"class": "Any", "gravity": 9.8},
            "seeds": list(range(first_seed, first_seed + seeds)),
            "sweep": [{"name": name, "values": x} for name, x in (sweep or {}).items()],
            "total_steps": 100,
        }
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "summary.json").write_text(json.dumps({"runs": runs, "seconds": {}}))
        (folder / "metrics.csv").write_text("\n".join(lines) + "\n")

    return save


def test_scores_are_normalised_and_pooled_across_presets(save):
    save("runs/a", [10, 20, 30, 100], learning_rate=0.1)
    save("runs/b", [1, 2, 3, 4], env="Acrobot", learning_rate=0.2)
    save("runs/c", [40, 40, 40, 40], double=True, learning_rate=0.3)
    save("runs/d", [4, 4, 4, 4], env="Acrobot-v1", double=True, learning_rate=0.2)
    found = rljax.compare("runs")
    assert found.agents == ["DQN", "DQN double=True"]
    assert found.ranges == {"CartPole-v1": (0, 100), "Acrobot-v1": (0, 4)}
    assert found.cells["DQN", "CartPole-v1"].iqm.value == 25
    assert found.overall["DQN"].iqm.value == pytest.approx((0.25 + 0.3 + 0.5 + 0.75) / 4)
    assert found.overall["DQN double=True"].improvement.value == (0.75 + 0.875) / 2
    other = rljax.compare("runs", baseline="DQN double=True", ranges={"CartPole": (-100, 100)})
    assert other.overall["DQN"].scores[0].tolist() == [0.55, 0.6, 0.65, 1]
    assert other.overall["DQN"].improvement.value == 1 - (0.75 + 0.875) / 2


def test_folders_of_other_seeds_are_pooled_and_repeats_count_once(save):
    save("a", [1, ""])
    save("b", [2, 3], first_seed=1)
    found = rljax.compare(["a", "b", "./a"])
    assert found.cells["DQN", "CartPole-v1"].returns.tolist() == [1, 2, 3]
    assert found.notes[0].startswith("b repeats seeds")
    assert rljax.compare({"old": "a", "new": ["b"]}).agents == ["old", "new"]


def test_swept_physics_makes_environments_and_swept_settings_make_agents(save):
    save("a", [1, 2, 3, 4], sweep={"lambda": [0, 1], "env.gravity": [5, 10]}, lambda_=0.5)
    assert {key: cell.returns.item() for key, cell in rljax.compare("a").cells.items()} == {
        ("DQN lambda=0", "CartPole-v1 gravity=5"): 1,
        ("DQN lambda=0", "CartPole-v1 gravity=10"): 2,
        ("DQN lambda=1", "CartPole-v1 gravity=5"): 3,
        ("DQN lambda=1", "CartPole-v1 gravity=10"): 4,
    }


def test_the_command_shows_failures_and_keeps_text_as_text(save, tmp_path, capsys):
    name = r"=_50% $\x$ & [b]"
    save("a", [10, None, 8, 8, "", ""], sweep={"learning_rate": [0.1, 1, 10]})
    save("b", [5, 5], kind="PPO")
    command.main(["compare", "a", "@" + name.replace("=", "") + "=b", "--out=out"])
    text = capsys.readouterr().out
    assert "1 of 2 runs of DQN learning_rate=0.1 on CartPole-v1 diverged; each counts as 0." in text
    assert "2 of 2 runs of DQN learning_rate=10 on CartPole-v1 did not finish" in text
    assert "DQN learning_rate=10 has no overall score" in text
    assert name[1:] in text

    with (tmp_path / "out/scores.csv").open() as file:
        rows = [
            [*map(row.get, ("agent", "diverged", "unfinished", "iqm"))]
            for row in csv.DictReader(file)
        ]
    assert rows == [
        ["DQN learning_rate=0.1", "1", "0", "5.0"],
        ["DQN learning_rate=1", "0", "0", "8.0"],
        ["DQN learning_rate=10", "0", "2", ""],
        ["'@" + name[1:], "0", "0", "5.0"],
    ]
    latex = (tmp_path / "out/scores.tex").read_text()
    assert r"@\_50\% \$\textbackslash{}x\$ \& {[}b] & $5.00$" in latex
    assert r"$^{\dagger1}$" in latex
    assert r"--$^{\ddagger2}$" in latex
    for (
        stem
    ) in "evaluation_curves training_curves overall profiles sensitivity_learning_rate".split():  # noqa: SIM905
        assert (tmp_path / f"out/{stem}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"out/{stem}.pdf").read_bytes().startswith(b"%PDF")


def test_a_curve_counts_a_diverged_run_at_the_bottom(save):
    save("a", [10, None])
    (axis,) = dict(pictures._figures(rljax.compare("a")))["evaluation_curves"].axes
    lost, pooled = (line.get_xydata().tolist() for line in axis.lines)
    assert (lost, pooled) == ([[50, 1]], [[50, 0.5], [100, 5]])


def test_linked_folders_are_found_and_hidden_differences_are_noted(save, tmp_path):
    save("runs/a", [1], learning_rate=0.1, epsilon=0.1)
    save("runs/b", [2], learning_rate=0.5, epsilon=0.9)
    save("runs/c", [3], env="Taxi", learning_rate=0.3, epsilon=0.1)
    save("elsewhere", [4], env="Taxi", learning_rate=0.1, epsilon=0.9)
    (tmp_path / "runs/d").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "runs/loop").symlink_to(tmp_path / "runs")
    found = rljax.compare("runs")
    assert list(found.overall) == ["DQN epsilon=0.1", "DQN epsilon=0.9"]
    assert found.notes == ["Runs of DQN also differ in learning_rate."]


def test_a_diverged_run_is_below_runs_that_all_tie(save):
    save("a", [0, None])
    assert rljax.compare("a").overall["DQN"].scores[0].tolist() == [1, 0]


def test_bad_requests_are_named(save, tmp_path):
    save("a", [1, 2])
    for options, message in [
        ({"folders": "nowhere"}, "nowhere is not a run folder"),
        ({"folders": []}, "name at least one"),
        ({"baseline": "DQM"}, "did you mean 'DQN'"),
        ({"ranges": {"Taxi": (0, 1)}}, "unknown environment"),
        ({"ranges": {"CartPole": (1, 1)}}, "must be a low and a higher return"),
        ({"out": "a/config.json"}, "is a file, not a folder"),
    ]:
        with refused(message):
            rljax.compare(**{"folders": "a"} | options)
    for name in "metrics.csv", "summary.json":
        whole = (tmp_path / "a" / name).read_text()
        (tmp_path / "a" / name).write_text(whole.replace("100", "x"))
        with refused(f"{name} is damaged"):
            rljax.compare("a")
        (tmp_path / "a" / name).write_text(whole)


def test_a_repeated_seed_with_other_results_is_kept_apart(save):
    save("a", [1, 2])
    save("b", [1, 20])
    save("c", [20, 30], first_seed=1)
    found = rljax.compare(["a", "b", "c"])
    returns = {agent: cell.returns.tolist() for (agent, _), cell in found.cells.items()}
    assert returns == {"DQN": [1, 2], "DQN folder=b": [1, 20, 30]}
    assert found.notes[0] == "b repeats seeds with other results, so it is kept apart."


def test_versions_of_the_code_are_kept_apart_even_with_other_seeds(save, tmp_path):
    texts = (
        {"source": "1", "cpython-314": "2"},
        {"source": "1", "cpython-315": "3"},
        {"source": "4"},
    )
    for seed, text in enumerate(texts):
        save(f"runs/{seed}", [seed], first_seed=seed)
        path = tmp_path / f"runs/{seed}/config.json"
        code = {"code": {"agent": {"loss": text}, "env": {}}}
        path.write_text(json.dumps(json.loads(path.read_text()) | code))
    found = rljax.compare("runs")
    assert [cell.returns.tolist() for cell in found.cells.values()] == [[0, 1], [2]]
    assert all(agent.startswith("DQN code=") for agent in found.agents)


def test_a_folder_that_has_lost_its_metrics_is_not_skipped(save, tmp_path):
    save("runs/a", [1])
    save("runs/b", [2], kind="PPO")
    (tmp_path / "runs/b/metrics.csv").unlink()
    (tmp_path / "runs/config.json").write_text('{"of": "another program"}')
    found = rljax.compare("runs")
    assert found.cells["PPO", "CartPole-v1"].iqm.value == 2
    assert "runs/b has lost its metrics.csv" in found.notes[0]
    assert dict(pictures._figures(found))


@pytest.mark.parametrize(
    ("figures", "text"),
    [((0.0012, 0.001, 0.0015), "0.0012 (0.001, 0.0015)"), ((0, 0, 0), "0.00 (0.00, 0.00)")],
)
def test_small_returns_keep_their_digits(figures, text):
    assert tables.spell(rljax.stats.Estimate(*figures)) == text
