"""What goes wrong with other pointer-generators, where no other file of tests rules it out."""

import csv
import json
import re

import jax
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import EVERYTHING, copy_task, metrics, random_pairs, random_params, tiny, write_jsonl
from test_objective import loss_function

import ntsumm
from ntsumm import progress
from ntsumm.cli import main
from ntsumm.config import Config, flatten
from ntsumm.evaluation.rouge import HEADLINE
from ntsumm.runs.folder import MANIFEST, Run
from ntsumm.text.tokens import tokenize
from ntsumm.training import passes, presets
from ntsumm.training.validation import selection_score


def test_training_on_a_terminal_shows_how_it_goes(trained, copy_data, tmp_path, terminal, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_MARKS", 0)
    parent = Run.open(trained)
    with terminal() as shown:
        settings = {"train.log_every": 5, "validation.every": 10}
        ntsumm.train(parent.config, copy_data, tmp_path, init_from=trained, steps=10, settings=settings)
    assert re.search(r"step ━+ 10/10  0:00:00 left  loss [\d.]+  unknown 0.000", shown())
    unwrapped = " ".join(shown().split())
    assert re.search(
        r"step 0: validation loss \S+ ROUGE-1/2/Lsum [\d.]+ / [\d.]+ / [\d.]+ \(best\); lead1 \d", unwrapped
    )
    assert metrics(tmp_path, "validation")[0]["samples"][0] in shown()
    count = len(parent.model().weights)
    assert f"loaded {count} of {count} weight arrays; new: none; unused: none" in unwrapped


def test_decoding_a_split_shows_a_bar_and_the_report_names_all_it_should(
    trained, copy_data, terminal, capsys
):
    with terminal() as shown:
        assert main(["evaluate", "--data", str(copy_data), "--run", str(trained)]) == 0
    assert re.search(r"summarizing ━+ 16/16", shown())
    printed = capsys.readouterr().out
    assert re.search(r"ROUGE-1 +ROUGE-2 +ROUGE-L +ROUGE-Lsum +words\n.*trained .*\nlead1 ", printed)
    assert re.search(r"Repeated trigrams: [\d.]+%. Not in the article: [\d.]+% of words", printed)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_raw_text_in_named_columns_needs_no_reference(kind, trained, tmp_path, command):
    pairs, path = copy_task(16, 2), tmp_path / f"mine.{kind}"
    rows = [{"key": pair["id"], "log": pair["article"]} for pair in pairs]
    if kind == "csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    elif kind == "jsonl":
        write_jsonl(path, rows)
    else:
        pq.write_table(pa.Table.from_pylist(rows), path)
    printed = command("summarize", path, "--run", trained, "--article-column", "log", "--id-column", "key")[1]
    written = list(map(json.loads, printed.splitlines()))
    assert [row["id"] for row in written] == [pair["id"] for pair in pairs]
    assert sum(row["summary"] == pair["summary"] for row, pair in zip(written, pairs, strict=True)) >= 12


@pytest.mark.parametrize(
    ("space", "words"),
    [("", ["猫", "在家", "睡觉", "吃饭", "。"]), (" ", ["বিড়াল", "ঘরে", "ঘুমাচ্ছে", "খাচ্ছে", "।"])],
    ids=["Chinese", "Bengali"],
)
def test_new_sentences_in_another_script_hold_no_unknown_words(space, words, tmp_path):
    cat, at_home, sleeps, eats, stop = words
    seen = {"article": space.join([cat, at_home, sleeps]) + stop, "summary": space.join([cat, eats]) + stop}
    unseen = {"article": space.join([cat, at_home, eats]) + stop, "summary": space.join([cat, sleeps]) + stop}
    write_jsonl(tmp_path / "text" / "train.jsonl", [seen] * 2)
    write_jsonl(tmp_path / "text" / "validation.jsonl", [unseen])
    report = ntsumm.prepare(tmp_path / "text", tmp_path / "corpus")
    assert report["articles"]["unknown"] == report["summaries"]["unknown"] == 0
    assert report["articles"]["median_tokens"] == (4 if space else 6)


def test_a_run_decodes_by_the_settings_in_its_folder(trained, tmp_path):
    ntsumm.export(trained, tmp_path / "model")
    path, article = tmp_path / "model" / MANIFEST, copy_task(1, 7)[0]["article"]
    assert len(ntsumm.load(tmp_path / "model").summarize(article).split()) == 2
    manifest = json.loads(path.read_text())
    manifest["config"]["decode"] |= {"min_length": 0, "max_length": 1, "beam_size": 1}
    path.write_text(json.dumps(manifest))
    assert len(ntsumm.load(tmp_path / "model").summarize(article).split()) == 1


def test_the_tokens_of_a_run_format_never_change(trained):
    """A run holds no tokenizer but the format's number. Other tokens would cost every saved model points."""
    text = "Dr. O’Neil can't pay $1,250.50 (U.S.) — “e-mail” J. Lee… l'été, 3rd; gonna 猫在 www.a.org"
    tokens = (
        "dr. o'neil ca n't pay $ 1,250.50 ( u.s. ) -- \" e - mail \" j. lee ... l' été , 3rd ; gon na 猫 在 "
        "www . a . org"
    )
    assert json.loads((trained / MANIFEST).read_text())["format"] == 2
    assert " ".join(token.word for token in tokenize(text)) == tokens


def test_rl_is_held_to_all_three_scores():
    defaults, scores = flatten(Config()), {"loss": 3.0, "rouge1": 40.0, "rouge2": 17.0, "rougeLsum": 36.0}
    assert defaults["rl.ml_weight"] > 0
    for name in HEADLINE:
        assert selection_score(Config(), scores | {name: 0.0}) < selection_score(Config(), scores)
        for preset in set(presets.names()) - {"chang_rl", "chang_cpu"}:  # That paper's reward is ROUGE-L.
            assert flatten(presets.load_config(preset))[f"rl.{name}"] > 0, preset


def test_no_gradient_is_taken_through_sampling(monkeypatch):
    guard = jax.custom_jvp(lambda probabilities: probabilities)
    guard.defjvp(lambda *_: pytest.fail("a step of sampling was differentiated"))
    guarded, step_function = [], passes.step_function

    def guarded_step_function(*arguments):
        def step(state, tokens):
            state, probabilities, attention = step_function(*arguments)(state, tokens)
            guarded.append(True)
            return state, guard(probabilities), attention

        return step

    monkeypatch.setattr(passes, "step_function", guarded_step_function)
    config = tiny("fast", EVERYTHING, {"decode.max_length": 8})
    loss = loss_function(config, *random_pairs(config.model), is_rl=True)
    jax.eval_shape(jax.grad(loss, has_aux=True), random_params(config.model))
    assert guarded
