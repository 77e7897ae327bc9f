"""Every example in the manual, the docstrings and the examples folder runs."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import fastknn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_its_links_lead_somewhere(page):
    text = page.read_text("utf-8")
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(block, page.name, "exec"), namespace)
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", fastknn.__all__)
def test_docstring_examples_hold(name):
    public = getattr(fastknn, name)
    assert f"`{name}" in (ROOT / "docs" / "reference.md").read_text("utf-8")
    names = vars(fastknn) | {"np": np, "fastknn": fastknn}
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(public), names, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", [name, *arguments])
    return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")


def test_quickstart(monkeypatch, capsys):
    run_example("quickstart.py", monkeypatch)
    true, classical, *better = map(float, re.findall(r"([\d.]+) nats", capsys.readouterr().out))
    assert [abs(value - true) < (classical - true) / 10 for value in better] == [True, True]


def test_diffusion(monkeypatch):
    results = run_example("diffusion.py", monkeypatch)
    assert np.abs(results["estimated"] - results["exact"]).max() < 0.1
    assert Path("diffusion.png").exists()


def test_case_study(monkeypatch, capsys):
    run_example("p53_mdm2.py", monkeypatch, "--runs", "1500")
    assert "| Y3 | X1, X2, " in capsys.readouterr().out
    assert len(list(Path().glob("p53_*.png"))) == 3


def test_langevin_trajectory(monkeypatch):
    results = run_example("langevin.py", monkeypatch)
    assert results["estimates"][-1].value == pytest.approx(results["exact"], abs=0.15)
    assert Path("langevin.png").exists()


def test_posterior(monkeypatch):
    estimated, exact = np.transpose(
        list(run_example("posterior.py", monkeypatch)["gains"].values())
    )
    np.testing.assert_allclose(estimated, exact, atol=0.1)


def test_lagged_network(monkeypatch):
    results = run_example("network.py", monkeypatch)
    found = {pair: test.lag for pair, test in results["found"].items()}
    assert len(found.items() ^ results["links"].items()) <= 2


def test_warmup_leaves_nothing_to_compile_for_usual_calls(rng):
    from numba.core import event

    fastknn.warmup()
    with event.install_recorder("numba:compile") as compiled:
        for shape in (150, 1), (700, 4), (30_000, 2), (3000, 11):
            x = rng.exponential(size=shape)
            fastknn.entropy(x, method="clipped", k=2)
            fastknn.entropy(x)
            fastknn.mutual_information(x, rng.random(len(x)))
    assert not [started.data["dispatcher"] for _, started in compiled.buffer]
