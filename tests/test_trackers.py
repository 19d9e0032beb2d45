import runpy
import sys
from unittest import mock

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rljax
from rljax.running.folder import RunFolder
from tests.helpers import Coin, StopError, stop_after


def main(folder, *flags, callback=None):
    argv = ["", "--total_steps=3000", "--tensorboard", f"--out={folder}", "--resume", *flags]
    return rljax.cli.main(Coin, argv=argv, callback=callback)


def test_tensorboard_reads_each_row_once_after_resuming(tmp_path, monkeypatch):
    # As after kill -9, there is no checkpoint, so every row comes again.
    with monkeypatch.context() as patch, pytest.raises(StopError):  # noqa: PT012
        patch.setattr(RunFolder, "save", lambda _: None)
        main(tmp_path, "--sweep=tag=../a,b", callback=stop_after(3))
    records = []
    result = main(tmp_path, callback=lambda report: records.extend(report.records()))
    assert [row["step"] for row in records] == result.metrics["step"].tolist()
    assert sum("eval_return" in row for row in records) == 20

    folders = sorted((tmp_path / "tensorboard").iterdir())
    assert [folder.name for folder in folders] == ["0_tag=.._a,seed=0", "1_tag=b,seed=0"]
    events = EventAccumulator(str(folders[1])).Reload().Scalars("value")
    assert [(x.step, x.value) for x in events] == [(r["step"], r["value"]) for r in records[1::2]]


def test_a_missing_extra_and_too_many_runs_are_refused_before_any_work(
    tmp_path, monkeypatch, capsys
):
    with pytest.raises(SystemExit, match="2"):
        main(tmp_path / "run", "--num_seeds=129")
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(SystemExit, match="2"):
        main(tmp_path / "run")
    errors = capsys.readouterr().err
    assert "at most 128 runs" in errors
    assert "rljax[tensorboard]" in errors
    assert not list(tmp_path.iterdir())


def test_tensorboard_loses_no_row_when_a_callback_fails(tmp_path):
    with pytest.raises(StopError):
        main(tmp_path, callback=stop_after(3))
    steps = main(tmp_path).metrics["step"].tolist()
    (folder,) = (tmp_path / "tensorboard").iterdir()
    assert [x.step for x in EventAccumulator(str(folder)).Reload().Scalars("value")] == steps


def test_weights_and_biases_gets_one_run_for_each_seed(tmp_path, monkeypatch):
    runs = []

    def init(**options):
        runs.append(run := mock.MagicMock(options=options))
        run.__enter__.return_value = run
        return run

    monkeypatch.setitem(sys.modules, "wandb", mock.Mock(init=init))
    monkeypatch.setattr(rljax.agents, "DQN", Coin)
    monkeypatch.setattr(sys, "argv", ["", "--num_seeds=2", "--total_steps=6", f"--out={tmp_path}"])
    runpy.run_module("examples.wandb_tracking", run_name="__main__")
    assert [run.options["config"] for run in runs] == [{"seed": 0}, {"seed": 1}]
    assert [call.kwargs["step"] for call in runs[1].log.call_args_list] == [2, 4, 6]
    assert all(run.__exit__.called for run in runs)
