import csv
import json
import signal

import filelock
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rljax
from rljax.networks import MLP
from rljax.running.describe import describe
from rljax.running.folder import RunFolder
from tests.helpers import Coin, StopError, assert_same_results, contents, refused, stop_after


def train(out, agent=Coin(), **options):  # noqa: B008
    defaults = {"total_steps": 3000, "seeds": [5, 6, 7], "sweep": {"growth": [0.5, 2.0]}}
    return rljax.train(agent, "CartPole-v1", out=out, **defaults | options)


def test_the_folder_holds_what_the_docs_say(tmp_path):
    result = train(tmp_path)
    files = contents(tmp_path)
    names = (
        "checkpoint.npz config.json learning_curve.png metrics.csv state-0-3000-0.npz summary.json"
    )
    assert sorted(files) == names.split()
    assert files["learning_curve.png"].startswith(b"\x89PNG")

    summary = json.loads(files["summary.json"])
    assert summary["seconds"].keys() == {"compile", "train"}
    assert summary["runs"][1] == {
        "seed": 6,
        "hyperparameters": {"growth": 0.5},
        "status": "finished",
        "steps": 3000,
        "updates": 1500,
        "eval_return": result.runs[1].eval_return,
        "cause": None,
    }
    assert (summary["runs"][3]["status"], summary["runs"][3]["eval_return"]) == ("diverged", None)

    config = json.loads(files["config.json"])
    assert (config["format_version"], config["env_name"]) == (2, "CartPole-v1")
    assert config["env"]["gravity"] == 9.8
    assert {"rljax", "jax"} <= config["versions"].keys()

    rows = list(csv.DictReader(files["metrics.csv"].decode().splitlines()))
    assert [int(row["step"]) for row in rows] == result.metrics["step"].tolist()
    assert rows[0]["eval_return"] == ""
    assert float(rows[-1]["eval_return"]) == pytest.approx(result.runs[2].eval_return)


@pytest.mark.parametrize("layout", [{}, {"max_memory_gb": 7e-6, "vmap_width": 2}])
def test_rows_logged_after_the_checkpoint_are_neither_lost_nor_doubled(
    tmp_path, layout, monkeypatch
):
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    expected = train(unbroken, **layout)

    def die_at(share, checkpoint_seconds):
        def callback(report):
            if report.steps >= share * report.total_steps:
                raise StopError

        options = {"checkpoint_seconds": checkpoint_seconds, "callback": callback, **layout}
        with monkeypatch.context() as patch:
            if checkpoint_seconds > 0:  # As after kill -9, which leaves no time to save.
                patch.setattr(RunFolder, "save", lambda _: None)
            with pytest.raises(StopError):
                train(broken, resume=True, **options)
        with (broken / "metrics.csv").open("a") as file:
            file.write("0,5,0.5,12")  # A row cut short.

    for share in 0.1, 0.3, 0.45:
        die_at(share + 0.1, checkpoint_seconds=1000)
        die_at(share, checkpoint_seconds=0)
    assert_same_results(train(broken, resume=True), expected)
    assert contents(broken)["metrics.csv"] == contents(unbroken)["metrics.csv"]


def test_ctrl_c_saves_and_then_interrupts(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, callback=lambda _: signal.raise_signal(signal.SIGINT))
    run = json.loads(contents(tmp_path)["summary.json"])["runs"][0]
    assert (run["status"], run["steps"], run["eval_return"]) == ("interrupted", 300, None)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_same_results(train(tmp_path, resume=True), train(None))


def test_resuming_a_finished_run_changes_nothing(tmp_path):
    expected, before = train(tmp_path), contents(tmp_path)
    assert_same_results(train(tmp_path, resume=True), expected)
    assert contents(tmp_path) == before


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, train(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "already holds a run"),
        ({"resume": True, "total_steps": 10}, "total_steps was 3000, and is now 10"),
        ({"resume": True, "agent": Coin(num_envs=3)}, "num_envs was 2, and is now 3"),
        ({"resume": True, "seeds": [5]}, "seeds was [5, 6, 7], and is now [5]"),
        ({"resume": True, "sweep": {}}, "sweep was"),
    ],
)
def test_an_existing_run_is_never_overwritten(finished, options, message):
    before = contents(finished[0])
    with refused(message):
        train(finished[0], **options)
    assert contents(finished[0]) == before


@given(position=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damage_to_a_checkpoint_is_named_or_harmless(finished, position, cut):
    folder, expected = finished
    path = folder / "checkpoint.npz"
    whole = path.read_bytes()
    at = int(position * len(whole))
    path.write_bytes(whole[:at] + (b"" if cut else bytes([whole[at] ^ 255]) + whole[at + 1 :]))
    before = contents(folder)
    try:
        assert_same_results(train(folder, resume=True), expected)
    except rljax.InputError as error:
        assert "checkpoint" in str(error)  # noqa: PT017
        assert contents(folder) == before
    finally:
        path.write_bytes(whole)


def test_other_folders_and_files_are_left_alone(tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with refused("has a metrics.csv but no config.json"):
        train(tmp_path, resume=True)
    with refused("is a file, not a folder"):
        train(tmp_path / "metrics.csv")
    (tmp_path / "config.json").write_text("{}")
    with refused("is not an rljax config"):
        train(tmp_path, resume=True)
    (tmp_path / "config.json").write_text('{"format_version": 99}')
    with refused("saved by a newer rljax"):
        train(tmp_path, resume=True)
    assert (tmp_path / "metrics.csv").read_text() == "mine"


def test_a_folder_in_use_is_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), refused("another process is training"):
        train(tmp_path)


def test_text_stays_text(tmp_path):
    tags = ['=1+1,"x"', r"$\broken{$"]
    train(tmp_path, seeds=[0], total_steps=2, sweep={"tag": tags}, env_name="$^$")
    with (tmp_path / "metrics.csv").open() as file:
        assert [row["tag"] for row in csv.DictReader(file)] == ["'" + tags[0], tags[1]]


def test_networks_and_optimizers_are_told_apart():
    def descriptions():
        values = optax.adam(1e-3), optax.adam(1e-4), optax.adam, optax.sgd, MLP((4,)), MLP((8,))
        return [json.dumps(describe(value)) for value in values]

    assert len(set(descriptions())) == 6
    assert descriptions() == descriptions()
    assert "0x" not in "".join(descriptions())


def test_a_checkpoint_from_another_folder_or_layout_is_refused(tmp_path):
    def run(name, seeds, **options):
        return rljax.train(Coin(), "CartPole-v1", 1000, seeds, out=tmp_path / name, **options)

    with pytest.raises(StopError):
        run("a", [0, 1], callback=stop_after(2), checkpoint_seconds=0)
    with refused("cannot resume with another vmap_width than 1"):
        run("a", [0, 1], resume=True, vmap_width=2)
    with refused("the checkpoint holds 2 runs at once"):
        run("a", [0, 1], resume=True, max_memory_gb=4e-6)
    run("b", [5, 6])
    (tmp_path / "b/checkpoint.npz").replace(tmp_path / "a/checkpoint.npz")
    with refused("is from another run than its config"):
        run("a", [0, 1], resume=True)
