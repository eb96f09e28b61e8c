"""Whatever users call their activations, classes and folders stays text in every output."""

import csv
import io
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from markupsafe import escape
from rich.console import Console
from simulated import Study, around, equation_study

from nonlin import report
from nonlin.report.table import Column, Table
from nonlin.study import Recipe

LABELS = ["=1+1", "<b>a&amp;b</b>", "_50%_$x$", "[red]\\end{x}#~^|", "*a*--σ"]
CLASSES = ("=cmd()", "<i>cat</i>", "$a_b$ & 5%")
DATA = "@<data>/my_set$1$"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("text") / "<a>&_%$", CLASSES, examples=300, data=DATA)
    for index, label in enumerate(LABELS):
        study.add(label, around(0.8 - index / 50, 2, seed=index), spec=f"elu(alpha={index + 1})")
    return study.load(command="nonlin compare '<script>'")


def test_html(results):
    for html in (report.write(results).read_text("utf-8"), report.notebook_html(results)):
        assert all(f">{escape(label)}</th>" in html for label in LABELS)
        assert not any(tag in html for tag in ("<b>", "<i>", "<data>", "<script>", "<a>"))


def test_charts(results, tmp_path):
    for path in report.export(results, "svg", tmp_path):
        drawn = " ".join(ElementTree.parse(path).getroot().itertext())
        assert all(label in drawn for label in LABELS[1:]), path.name


def test_terminal(results, study):
    console = Console(file=io.StringIO(), width=120)
    report.print_summary(results, console)
    report.print_summary(study.add("a\x1b[2Jb\n", [0.5], custom=True).load(), console)
    shown = console.file.getvalue()
    assert all(label in shown for label in [*LABELS, DATA])
    assert "\x1b" not in shown


def test_spreadsheets(results, tmp_path):
    cells = set()
    for path in report.export(results, "csv", tmp_path):
        cells.update(*csv.reader(io.StringIO(path.read_text("utf-8"))))
    assert {"'=1+1", "'=cmd()", f"'{DATA}", *LABELS[1:]} <= cells
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
    assert list(report.to_dataframe(results).activation.unique()) == LABELS


def test_markdown(results, tmp_path):
    report.export(results, "markdown", tmp_path)
    html = MarkdownIt().enable("table").render((tmp_path / "classes.md").read_text("utf-8"))
    assert all(f">{escape(text)}</t" in html for text in (*LABELS, *CLASSES))


def compiled(folder, files, packages="booktabs,graphicx,longtable"):
    """Return the log and the text of an article that holds these tables and figures."""
    commands = {".tex": r"\input{%s}", ".pdf": r"\noindent\includegraphics[width=\linewidth]{%s}"}
    body = "\n\n".join(
        commands[path.suffix] % path.relative_to(folder) + r"\clearpage" for path in files
    )
    (folder / "main.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        rf"\begin{{document}}{body}\end{{document}}"
    )
    options = {"cwd": folder, "capture_output": True, "text": True, "errors": "replace"}
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "main.tex"], **options)
    assert log.returncode == 0, log.stdout
    return log.stdout, subprocess.run(["pdftotext", "-layout", "main.pdf", "-"], **options).stdout


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.mark.heavy
@needs_latex
def test_latex(results, tmp_path):
    log, text = compiled(tmp_path, report.export(results, "latex,pdf", tmp_path))
    assert "Overfull" not in log
    for piece in ("=1+1", "<b>a&amp;b</b>", "50%", "$x$", "[red]\\end{x}#", "*a*--σ", "<i>cat</i>"):
        assert piece in text


@pytest.mark.heavy
@needs_latex
def test_ratios_tuning_sweeps_and_learned_values_compile_with_the_best_in_bold(study, tmp_path):
    for name in ("relu2", "prelu", "leaky_relu(alpha=0.2)"):
        for rate in (1e-5, 1e-3):
            learned = {"block_1.act": {"alpha": [-3e-7]}} if name == "prelu" else {}
            study.add(name, around(0.6, 2), recipe=Recipe(lr=rate), learned=learned)
    files = report.export(equation_study(tmp_path / "pde"), "latex,pdf", tmp_path / "out/pde")
    files += report.export(study.load(), "latex", tmp_path / "out/grid", spread="std")
    log, text = compiled(tmp_path / "out", files)
    assert "Overfull" not in log
    for piece in (
        "Ratios to Tanh",
        "MLP on Helmholtz",
        "Leaky ReLU (α = 0.2)",
        "CIFAR-10",
        "−3e−7",
    ):
        assert piece in text
    assert "\\textbf{\\boldmath 0.001" in (tmp_path / "out/pde/ranking.tex").read_text("utf-8")


@pytest.mark.heavy
@needs_latex
def test_a_wide_latex_table_shrinks_to_fit_and_needs_only_booktabs(eventful, tmp_path):
    report.export(eventful, "latex", tmp_path)
    assert "Overfull" not in compiled(tmp_path, [tmp_path / "ranking.tex"])[0]
    assert "69.12" in compiled(tmp_path, [tmp_path / "ranking.tex"], "booktabs")[1]


@pytest.mark.heavy
@needs_latex
def test_a_long_latex_table_runs_over_pages_and_wraps_formulas(tmp_path):
    rows = [[f"x*tanh(softplus({k}*x))+0.1*sin(x)*exp(-x*x/2)" * 2, f"{k}.25"] for k in range(50)]
    table = Table("long", "Long", "", [Column("Activation", "name"), Column("Loss")], rows)
    (tmp_path / "long.tex").write_text(table.latex("long"))
    log, text = compiled(tmp_path, [tmp_path / "long.tex"])
    assert "Overfull" not in log
    assert text.count("Activation") > 1
    assert "49.25" in text


@pytest.mark.heavy
@needs_latex
def test_every_sign_that_a_formula_may_have_compiles_in_latex(tmp_path):
    greek = [chr(code) for code in (*range(0x391, 0x3AA), *range(0x3B1, 0x3CA)) if code != 0x3A2]
    rows = [["".join(greek[:24])], ["".join(greek[24:])], ["x⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ˣ"], ["−–·⋅×∗÷≤≥≠√∞"]]
    (tmp_path / "signs.tex").write_text(Table("signs", "Signs", "", [Column("f")], rows).latex("f"))
    assert "Σ" in compiled(tmp_path, [tmp_path / "signs.tex"])[1]
