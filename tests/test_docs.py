import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

from rljax.reporting import plots

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]}
every_page = pytest.mark.parametrize("page", PAGES)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Drawing is slow, and other tests look at the pictures.
    monkeypatch.setattr(plots, "save", lambda figure, path, **_: path.touch())


def run_page(page):
    Path("example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    return runpy.run_path("example.py")


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python") and x != "tutorial.md"])
def test_python_examples_run_and_their_assertions_hold(page):
    assert "rljax" in run_page(page)


def test_the_tutorial_prints_what_it_shows_and_its_agents_learn(capsys):
    def without_returns(text):
        """Returns from training depend on how the processor rounds."""
        pattern = re.compile(r"^(\w+ return .*): (\S+)$", re.MULTILINE)
        return pattern.sub(r"\1", text), [float(number) for _, number in pattern.findall(text)]

    run_page("tutorial.md")
    printed, returns = without_returns(capsys.readouterr().out)
    shown, shown_returns = without_returns("".join(blocks("tutorial.md", "text")))
    assert printed == shown
    for taxi, mountain_car, dqn_at_first, dqn_at_last in returns, shown_returns:
        assert taxi > 7.5
        assert mountain_car > -115
        assert dqn_at_first < 40 < 150 < dqn_at_last
    assert Path("tutorial_dqn.png").exists()


def commands(block):
    return tuple(re.findall(r"^python (?:-m (experiments\.\w+)|(examples/\S+))(.*)", block, re.M))


SCRIPTS = {commands(block) for page in PAGES for block in blocks(page, "sh")} - {()}


@pytest.mark.parametrize("script", sorted(SCRIPTS), ids=lambda script: "".join(script[0]))
def test_commands_run_in_order_and_draw(script, monkeypatch, tmp_path, request):
    for module, file, rest in script:
        flags = shlex.split(rest.partition(" #")[0])
        if not module.endswith("figures"):
            request.getfixturevalue("rough_compiling")
        if not module.endswith(("compare", "play")):
            brief = "--total_steps=2000", "--num_evals=1", "--eval_episodes=4"
            flags += ["--num_seeds=2", *brief * (not module.endswith("figures"))]
        monkeypatch.setattr(sys, "argv", [module or file, *flags])
        if file:
            runpy.run_path(str(ROOT / file), run_name="__main__")
        else:
            monkeypatch.delitem(sys.modules, module, raising=False)
            runpy.run_module(module, run_name="__main__")
    assert list(tmp_path.rglob("*.png"))


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
