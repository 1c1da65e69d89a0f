import csv
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import showtell
from showtell.data.dataset import Dataset, Photo
from showtell.evaluation.result import mean_over_seeds
from showtell.scoring.metrics import CHAIR
from tests.conftest import TINY
from tests.report.test_pages import RIGHT, VAGUE, scored

NAME = '=[a]*_b_|<i>&%#$\\{}~^--"`é'


@pytest.fixture
def comparison(tmp_path):
    photos = (Photo(number, f"{number}.jpg", "val", (caption, "el campo")) for number, caption in enumerate(RIGHT))
    dataset = Dataset(tmp_path / "animales", tmp_path, tuple(photos), {}, {})

    def system(captions, invented):
        evaluation = scored(dataset, "[vago", captions)
        rows = np.array([[number < invented] * 2 + [1] for number in range(len(RIGHT))], float)
        return replace(evaluation, scores=evaluation.scores.extended(CHAIR, rows))

    seeds = [system(RIGHT, 6), system([VAGUE[0], *RIGHT[1:]], 12)]
    return showtell.compare(system(VAGUE, 3), mean_over_seeds(NAME, seeds), resamples=100)


def test_markdown_has_the_best_in_bold_and_names_as_text(comparison):
    header, _, first, second = showtell.format_table(comparison, "markdown").split("\n")[:4]
    columns = {
        name: cells for name, *cells in zip(*(row[2:-2].split(" | ") for row in (header, first, second)), strict=True)
    }
    assert columns["System"] == ["\\[vago", r'=\[a\]\*\_b\_\|\<i\>\&%#\$\\{}\~^--"\`é']
    assert columns["CHAIR-s"] == ["**12.5**", "37.5 ± 17.7"]
    assert columns["Unique"] == ["25.0", "**100.0** ± 0.0 †"]


def test_csv_has_a_column_for_each_figure_and_no_formula(comparison):
    first, second = csv.DictReader(showtell.format_table(comparison, "csv").removeprefix("\ufeff").splitlines())
    assert (second["system"], second["seeds"], second["chair_s"], second["chair_s_sd"]) == (
        f"'{NAME}",
        "2",
        "37.50",
        "17.68",
    )
    assert float(second["cider_p"]) < 0.05 and first["cider_p"] == first["cider_sd"] == ""


def test_latex_escapes_names(comparison):
    *_, first, second, _, _ = showtell.format_table(comparison, "latex").splitlines()
    assert first.startswith("{[}vago & ") and first.endswith(r" & \textbf{12.5} \\")
    assert second.startswith(r"={[}a{]}{*}\_b\_\textbar{}\textless{}i\textgreater{}\&\%\#\$\textbackslash{}\{\}")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(comparison, tmp_path):
    table = showtell.format_table(comparison, "latex")
    (tmp_path / "a.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{table}\\end{{document}}", "utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_compare_alone_lists_the_runs(project, cli):
    showtell.train(name="tuned", init="base", epochs=1, batch_size=32, dropout=0.1).saved(finished="")
    shutil.copytree("runs/base", "runs/broken")
    Path("runs/broken/settings.yaml").write_text("epochs: many")
    outcome = cli("compare", "--json")
    base, tuned = json.loads(outcome.out)
    shown = {key: value for key, value in base["changes"].items() if key not in ("weights", "grid")}
    assert shown == TINY | {"epochs": 12, "learning_rate": 0.01} and "broken" in outcome.err
    run = showtell.runs.open_run("base")
    assert (base["data"], base["encoder"], base["finished"]) == (["shapes"], "resnet18", True)
    assert base["val_cider"] == max(row["val_cider"] for row in run.history)
    assert (tuned["init"], tuned["changes"], tuned["finished"]) == ("base", {"dropout": 0.1, "epochs": 1}, False)
    assert "| tuned | shapes | resnet18 | init=base dropout=0.1 epochs=1 |" in cli("compare", "--format=markdown").out
    shutil.rmtree("data")
    assert "hidden_size=48" in cli("compare").out


def test_an_empty_folder_and_wrong_options(empty, cli):
    assert (outcome := cli("compare")).status == 0 and "showtell train" in outcome.err
    assert "Did you mean 'latex'" in cli("compare", "--format=latx").err
    assert cli("compare", "--json", "--format=csv").status == cli("compare", "--report=a.html").status == 2
