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


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run_and_their_assertions_hold(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    assert "rljax" in runpy.run_path("example.py")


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
