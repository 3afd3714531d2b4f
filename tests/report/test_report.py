import html
import re
import shutil

import numpy as np
import pytest

from sdeclass import InputError, Note, Paths, PlugInClassifier, evaluate, problems, read_paths
from sdeclass.cli.process import run
from sdeclass.io.results import write_tables
from sdeclass.report import answer, figures, write_report
from sdeclass.report.held_out import HeldOut
from sdeclass.report.traits import telling_traits

HOSTILE = ['"><script>alert(1)</script>', "_$x^{{7*7}}$ 細胞 \u202e" + "long" * 60]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def walks(per_class, seed, push=0.4):
    labels = np.repeat(["left", "right"], per_class)
    means = np.where(labels == "left", -push, push)[:, None]
    steps = np.random.default_rng(seed).normal(means, size=(len(labels), 30))
    return Paths(np.cumsum(steps, axis=1) - steps[:, :1], labels=labels)


def words(file):
    return html.unescape(" ".join(re.sub(r"<[^>]*>", "", file.read_text("utf-8")).split()))


@pytest.fixture
def no_images(monkeypatch):
    monkeypatch.setattr(figures, "_source", lambda figure: "data:,")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


def visit(browser, file):
    """Open a report at phone and desktop widths, and require that nothing is amiss."""
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(happening))
    page.on("request", lambda r: r.url.startswith(("data:", file.as_uri())) or events.append(r.url))
    page.goto(file.as_uri())
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.width > 140)")
    assert page.locator("img").count() >= 13
    assert "Not drawn" not in page.inner_text("body")
    assert events == []
    assert file.stat().st_size < 5_000_000
    return page


def test_a_report_with_hostile_names_opens_cleanly_and_shows_them_as_text(browser, tmp_path):
    paths = problems.van_der_pol().simulate(25, 0)
    ids = [f"<img src=x{i} onerror=alert(1)>" for i in range(len(paths))]
    names = {"columns": ["</style>", "$"], "space_unit": "<i>", "time_unit": "&lt;"}
    paths = paths.replace(labels=np.array(HOSTILE)[paths.labels], ids=ids, **names)
    write_report(paths, tmp_path / "r.html", n_folds=2, title="</title><b>")
    page = visit(browser, tmp_path / "r.html")
    assert page.locator("script").count() == 0
    assert page.title().startswith("</title><b>")
    for text in (HOSTILE[0], "_$x^{{7*7}}$ 細胞", "onerror=alert(1)>"):
        assert text in page.inner_text("body")


def test_the_report_of_real_tracks_opens_cleanly(browser, shared, tmp_path):
    paths = read_paths(shared / "data" / "immune_cells" / "tracks.csv")
    write_report(paths, tmp_path / "r.html", n_folds=2)
    assert "can be told apart" in visit(browser, tmp_path / "r.html").inner_text("h1")


def test_the_report_leads_with_the_held_out_answer_and_its_reason(tmp_path, no_images):
    result = write_report(walks(40, 0), tmp_path / "r.html", classifier=PlugInClassifier())
    opening = words(tmp_path / "r.html").partition("How well")[0]
    assert result.cross_validated
    assert "The 2 classes can be told apart" in opening
    assert f"labelled {answer.percent(result.balanced_accuracy.value)} correctly" in opening
    assert "Net velocity in x0 is typically highest in right" in opening


def test_a_model_is_not_tested_on_its_own_training_paths(tmp_path, no_images):
    train = walks(20, 0)
    model = PlugInClassifier().fit(train)
    assert not write_report(walks(20, 1), tmp_path / "r.html", model=model).cross_validated
    with pytest.warns(Note, match="trained on some of these"):
        assert write_report(train[5:], tmp_path / "r.html", model=model).cross_validated
    assert "would flatter it" in words(tmp_path / "r.html")


def test_the_headline_owns_up_to_no_difference_and_to_confounding():
    def said(paths):
        return answer.answer(HeldOut.of(evaluate(paths, classifier=PlugInClassifier(), n_folds=2)))

    assert "do not show" in said(walks(30, 0, push=0)).headline
    paths = walks(30, 0)
    assert "recordings" in said(paths.replace(groups=paths.labels)).headline
    cut = paths.pieces(np.arange(60), np.zeros(60, int), np.repeat([10, 30], 30))
    assert any("length alone" in doubt for doubt in said(cut).doubts)


def test_a_rare_class_that_is_seldom_named_still_counts_as_told_apart():
    paths = walks(600, 0, push=0.08)[:660]
    said = answer.answer(HeldOut.of(evaluate(paths, classifier=PlugInClassifier(), n_folds=2)))
    assert said.told_apart
    assert "equal priors" in said.detail


def test_the_worst_fitting_path_heads_its_list(tmp_path, no_images):
    paths = walks(30, 0)
    values = [path * (4 if i == 7 else 1) for i, path in enumerate(paths)]
    odd = Paths([*values, values[0][:1]], ids=[f"track-{i}" for i in range(61)])
    assert (
        write_report(odd, tmp_path / "r.html", model=PlugInClassifier().fit(walks(30, 1))) is None
    )
    text = words(tmp_path / "r.html")
    assert "no labels" in text
    assert re.search(r"track-\d+", text.partition("Worst-fitting")[2])[0].startswith("track-7")


def test_traits_are_those_that_differ():
    steps = np.random.default_rng(0).normal(size=(200, 40, 2))
    codes = np.arange(200) % 2
    assert telling_traits(Paths(steps.cumsum(axis=1)).with_step(1), codes, 2) == []
    steps[codes == 1] *= 2
    (trait,) = telling_traits(Paths(steps.cumsum(axis=1)).with_step(0.5), codes, 2)
    assert trait.name == "Speed"
    assert trait.medians == pytest.approx(np.sqrt(np.pi / 2) * np.array([2, 4]), rel=0.04)


def test_a_failure_leaves_the_old_file(tmp_path):
    (file := tmp_path / "r.html").write_text("old")
    with pytest.raises(InputError, match="no label"):
        write_report(walks(3, 0).replace(labels=None), file)
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("r.html", "old")]


def test_the_command_writes_a_report_but_never_over_its_input(
    tmp_path, no_images, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_tables([walks(10, 0).to_frame()], "a.csv")
    assert run(["report", "a.csv", "--method", "plug-in", "--folds", "2", "-o", "r.html"]) == 0
    assert "Balanced accuracy" in capsys.readouterr().out
    assert "a.csv" in words(tmp_path / "r.html")
    assert run(["report", "a.csv", "-o", "a.csv"]) != 0
    assert len(read_paths("a.csv")) == 20


def test_the_demo_nears_the_bayes_error_and_overwrites_nothing(
    tmp_path, no_images, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sdeclass-demo.html").write_text("mine")
    assert run(["demo"]) == 0
    output = capsys.readouterr().out
    guessing, ours, bayes = map(float, re.findall(r"0\.\d{3}", output))
    assert bayes - 0.01 < ours < bayes + 0.03 < guessing
    assert "sdeclass-demo-2.html" in output
    assert "can be told apart" in words(tmp_path / "sdeclass-demo-2.html")
    assert (tmp_path / "sdeclass-demo.html").read_text() == "mine"
