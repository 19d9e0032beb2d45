import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
every_page = pytest.mark.parametrize("page", PAGES)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PJRT_NPROC", "2")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples_run_and_their_assertions_hold(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    assert "rljax" in runpy.run_path("example.py")


COMMANDS = {
    command
    for page in PAGES
    for block in blocks(page, "sh")
    for command in re.findall(r"python -m (experiments\..*)", block)
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_commands_run_and_draw(command, monkeypatch, tmp_path, request):
    module, *flags = shlex.split(command)
    if not module.endswith("figures"):
        request.getfixturevalue("rough_compiling")
        flags.append("--total_steps=2000")
    monkeypatch.setattr(sys, "argv", [module, *flags, "--num_seeds=2"])
    monkeypatch.delitem(sys.modules, module, raising=False)
    runpy.run_module(module, run_name="__main__")
    assert list(tmp_path.rglob("*.png"))


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
