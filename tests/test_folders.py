"""Exported runs, released formats, config files and a full disk."""

import errno
import shutil
from pathlib import Path

import pytest
from processes import latest
from support import copy_task, read_jsonl, tiny

import ntsumm
from ntsumm.config import FURTHER_PARTS, flatten, freeze
from ntsumm.runs import checkpoints
from ntsumm.runs.folder import MANIFEST, Run
from ntsumm.runs.migration import CHANGED_IN_PRESETS
from ntsumm.storage import staged
from ntsumm.training.inheritance import with_parts_of
from ntsumm.training.presets import load_config

ARTICLES = [row["article"] for row in copy_task(3, 5)]
SMALL = tiny("pointer_generator", {"train.steps": 9, "train.checkpoint_every": 2, "decode.beam_size": 1})
RELEASED = Path(__file__).parent / "released"


def test_an_export_is_small_movable_and_safe_from_training(trained, copy_data, tmp_path, command):
    assert command("export", "--run", trained, "--out", tmp_path / "first")[0] == 0
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert sorted(path.name for path in moved.iterdir()) == [MANIFEST, "vocabulary.json", "weights.npz"]
    assert ntsumm.load(moved).summarize(ARTICLES) == ntsumm.load(trained).summarize(ARTICLES)
    with pytest.raises(ntsumm.UserError, match="is an export"):
        ntsumm.train(SMALL, copy_data, moved)
    with pytest.raises(ntsumm.UserError, match="already holds"):
        ntsumm.export(moved, trained)
    (moved / MANIFEST).write_text('{"format": 3}')
    with pytest.raises(ntsumm.UserError, match="has format 3, and this ntsumm reads up to 2"):
        ntsumm.load(moved)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_released_runs_and_corpora_open_whole(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    expected = read_jsonl(copy / "expected.jsonl")
    articles, summaries, scores = ([row[key] for row in expected] for key in ("article", "summary", "score"))
    for name in ("run", "export"):
        model = ntsumm.load(copy / name)
        assert model.summarize(articles) == summaries
        assert model.score(articles, summaries) == pytest.approx(scores, abs=1e-3)
    assert ntsumm.evaluate(copy / "corpus", copy / "run")["rouge1"] > 90
    step = latest(copy / "run")[0].step
    assert (
        ntsumm.train(Run.open(copy / "run").config, copy / "corpus", copy / "run", steps=step + 1).step
        == step + 1
    )


def test_a_full_disk_leaves_the_last_checkpoint(copy_data, tmp_path, monkeypatch):
    def full(path, *_, **__):
        path.with_suffix(".orbax-checkpoint-tmp").mkdir()
        raise OSError(errno.ENOSPC, "No space left on device")

    ntsumm.train(SMALL, copy_data, tmp_path, steps=4)
    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=r"earlier checkpoints are intact.*No space"),
    ):
        patch.setattr(checkpoints, "_save", full)
        ntsumm.train(SMALL, copy_data, tmp_path)
    assert latest(tmp_path)[0].step == 4
    assert ntsumm.train(SMALL, copy_data, tmp_path).finished


def test_two_writers_to_one_folder_never_mix_their_files(tmp_path):
    first = staged(tmp_path / "out")
    draft = first.__enter__()
    draft.mkdir()
    with staged(tmp_path / "out") as second:
        second.mkdir()
        with pytest.raises(FileNotFoundError):
            (draft / "first").touch()
        (second / "second").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "second"]


@pytest.mark.parametrize("out", ["s3://bucket/corpus", Path("gs://bucket/corpus")])
def test_an_address_is_never_taken_for_a_local_folder(out, copy_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ntsumm.UserError, match="give a local path or gs://"):
        ntsumm.prepare(copy_data, out)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("code", "cause"),
    [("config = {}", r"defines no get_config\(\)"), ("\n\nx = 1 / 0", r"by zero \(line 3\)")],
)
def test_a_broken_config_file_is_refused_with_its_cause(code, cause, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(ntsumm.UserError, match=cause):
        load_config(tmp_path / "mine.py")


def test_a_released_run_resumes_under_a_preset_that_has_gained_a_skimmer(tmp_path):
    copy = shutil.copytree(RELEASED / "format-1-fast", tmp_path / "copy")
    saved, step = Run.open(copy / "run").config, latest(copy / "run")[0].step
    today = flatten(load_config("fast"))
    changed = {name: today[name] for name in (*CHANGED_IN_PRESETS, *FURTHER_PARTS, "decode.extract")}
    for _ in range(2):
        assert ntsumm.train(freeze(saved, changed), copy / "corpus", copy / "run", steps=step).step == step
    with pytest.raises(
        ntsumm.UserError, match=r"trained with train\.noise="
    ):  # Asked for, it is not ignored.
        ntsumm.train(saved, copy / "corpus", copy / "run", settings={"train.noise": 0.5}, steps=step)
    assert Run.open(copy / "run").config.model == saved.model


def test_fine_tuning_keeps_the_parents_parts_unless_they_are_switched_off():
    fast, best, paper = map(load_config, ("fast", "best", "pointer_generator"))
    assert with_parts_of(best, fast, ()).model == freeze(best, {"model.dropout": None}).model
    assert with_parts_of(fast, best, ()) == best and with_parts_of(best, paper, ()) == paper
    model = with_parts_of(best, fast, ["model.rereading_size"]).model
    assert (model.temporal, model.rereading_size, model.sentence_features) == (True, 0, False)
