import json
from dataclasses import replace

import pytest

import showtell
from showtell.data.references import write_results
from showtell.errors import ShowtellError, UsageError
from showtell.scoring.labels import differing_words
from tests.conftest import TINY


@pytest.fixture
def vague(project):
    """A results file that says the same of every photo."""
    write_results(project / "vague.json", dict.fromkeys(showtell.evaluate("base").captions, "A picture."))
    return "vague.json"


def test_a_system_does_not_differ_from_itself(project):
    comparison = showtell.compare("base", "base")
    assert {(one.delta, one.p_value) for one in comparison.differences["base (2)"].values()} == {(0, 1)}
    assert not comparison.settings and not comparison.examples(5)


def test_a_real_gain_is_significant_and_repeatable(vague):
    comparison = showtell.compare([vague, "base"])
    gain = comparison.differences["base"]["cider"]
    assert gain.significant and 0 < gain.low < gain.delta < gain.high
    assert showtell.compare(vague, "base").differences == comparison.differences


def test_different_references_are_refused(project, flickr, encoder):
    with pytest.raises(ShowtellError, match="only one of the two systems"):
        showtell.compare(showtell.evaluate(split="val"), showtell.evaluate(split="test"))
    showtell.prepare("dogs", flickr, **encoder)
    showtell.train(name="other", **TINY)
    with pytest.raises(ShowtellError, match=r"references differ.*--data"):
        showtell.compare("base", "other")
    assert len(showtell.compare("base", "other", data="shapes").systems[1].captions) == 20


def test_differing_words_ignore_case_and_punctuation():
    marked = differing_words("A black dog runs fast.", ["a brown dog runs fast"])
    assert [word for word, differs in marked if differs] == ["black"]


def test_both_captions_agree_on_which_words_they_share():
    pair = "A black dog runs through the grass.", "Two dogs running through a field."
    shared = [[word.lower() for word, differs in differing_words(a, [b]) if not differs] for a, b in (pair, pair[::-1])]
    assert shared[0] == shared[1] != []


def test_every_format_shows_where_the_searches_differ(project, cli):
    showtell.train(name="ranked", **TINY | {"ranking_weight": 1e-6})
    comparison = showtell.compare("base", "ranked")
    assert comparison.searches["base"] == "rerank_weight=off guidance_weight=off"
    assert comparison.settings["rerank_weight"] == {"base": 0, "ranked": 8}
    assert comparison.settings["epochs"] == {"base": 12, "ranked": 2} and "hidden_size" not in comparison.settings
    showtell.write_report(comparison, "page.html")
    outputs = [showtell.format_table(comparison, form).replace("\\_", "_") for form in ("csv", "markdown", "latex")]
    outputs += [json.dumps(comparison.to_json()), cli("compare", "base", "ranked").out]
    for output in (*outputs, (project / "page.html").read_text("utf-8")):
        assert "rerank_weight=off" in output and "rerank_weight=8" in output
    assert "\\n" not in outputs[-1] and "guidance_weight=off" in outputs[-1]
    assert not showtell.compare("base", "ranked", rerank_weight=0).searches


@pytest.mark.parametrize(("epochs", "shown"), [(0, set()), (1, {"self_critical_epochs", "self_critical_rate"})])
def test_a_phase_that_no_run_had_is_no_difference(project, epochs, shown):
    plain = showtell.evaluate("base")
    other = replace(plain, name="other", run=replace(plain.run))
    vars(other.run)["settings"] = replace(plain.run.settings, self_critical_epochs=epochs, self_critical_rate=0.1)
    assert showtell.compare(plain, other, resamples=100).settings.keys() == shown


def test_training_in_int8_is_a_setting_that_differs(project):
    plain = showtell.evaluate("base")
    rough = replace(plain, name="rough", run=replace(plain.run))
    vars(rough.run)["settings"] = replace(plain.run.settings, int8=True)
    assert showtell.compare(plain, rough, resamples=100).settings == {"int8": {"base": False, "rough": True}}


def test_too_many_resamples_are_refused_before_any_run_is_opened(empty):
    with pytest.raises(UsageError, match="at most 100,000"):
        showtell.compare("one", "two", resamples=10**9)


def test_each_row_can_have_its_own_search(project, cli):
    own = ["--set=max_length=4", "--set=Short, greedy:beam=1", "--set=2:max_length=2", "--set=1:distinct=true"]
    first, second = json.loads(
        cli("compare", "base", "base", "--name=Long", "--name=Short, greedy", *own, "--json").out
    )["systems"]
    assert 4 >= first["description"]["mean_length"] > second["description"]["mean_length"] == 2
    assert "|beam:5|" in first["signature"] and "|distinct:true|" in first["signature"]
    assert second["scores"] == showtell.evaluate("base", beam=1, max_length=2).scores


def test_files_of_one_name_are_told_apart_by_their_folders(vague, project):
    paths = [project / folder / "results.json" for folder in ("out/a/last", "out/b/last")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_bytes((project / vague).read_bytes())
    names = [one.name for one in showtell.compare(paths[0], "out/b/last/results.json", vague).systems]
    assert names == ["a/last/results.json", "b/last/results.json", vague]
