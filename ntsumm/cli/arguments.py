"""The commands' arguments."""

import argparse
from typing import NoReturn

from ntsumm.errors import UserError

DATA_HELP = "a file, a folder with train, validation and test files, a prepared corpus, or tfds:NAME"
RUN_HELP = "a trained or exported run, or shipped for the model that comes with ntsumm"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form key=value")
    return name.strip(), value.strip()


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ntsumm", description="Train neural summarizers from scratch, and run them.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    train, summarize, inspect, evaluate, prepare, export = (
        commands.add_parser(name, help=text, description=text)
        for name, text in (
            ("train", "Train a model, or resume the run in the folder."),
            ("summarize", "Summarize documents."),
            ("inspect", "Write a web page that shows how each word of a summary came about."),
            ("evaluate", "Score a run, a baseline or a file of predictions with ROUGE."),
            ("prepare", "Tokenize a corpus once for many runs, and report on it."),
            ("export", "Copy a run's model to a small folder that can be moved anywhere."),
        )
    )
    train.add_argument("preset", help="a preset's name, such as demo or fast, or a .py or .json config")
    for command in (train, prepare):
        command.add_argument(
            "--data",
            metavar="PATH",
            action="extend",
            nargs="+",
            required=command is prepare,
            help=f"{DATA_HELP}; several are mixed",
        )
    train.add_argument("--run", metavar="DIR", help="the run's folder (default: runs/PRESET)")
    train.add_argument(
        "--init-from", metavar="RUN", help=f"start from the vocabulary and best weights of {RUN_HELP}"
    )
    train.add_argument(
        "--budget", type=float, metavar="MINUTES", help="plan the whole run to end in about this time"
    )
    train.add_argument("--steps", type=int, metavar="N", help="save and stop on reaching this step")
    train.add_argument("--minutes", type=float, metavar="N", help="save and stop after training this long")

    summarize.add_argument(
        "files", nargs="*", metavar="FILE", help="a document, a corpus or a folder (default: standard input)"
    )
    summarize.add_argument(
        "--output", metavar="FILE", help="write a .jsonl, .json, .csv, .tsv, .parquet or .txt file"
    )

    summarize.add_argument("--sentences", type=int, metavar="N", help="write this many sentences")
    for command in (summarize, evaluate):
        command.add_argument("--words", type=int, metavar="N", help="write about this many words")
    summarize.add_argument(
        "--sources",
        dest="with_sources",
        action="store_true",
        help="print JSONL with each line's place in its document",
    )

    inspect.add_argument("file", metavar="FILE", help="a document, a corpus, or - for standard input")
    inspect.add_argument("--output", metavar="PAGE.html", required=True, help="write the page here")
    inspect.add_argument(
        "--run", dest="runs", metavar="DIR", action="append", help=f"{RUN_HELP} (default); repeat to compare"
    )
    inspect.add_argument("--summary", metavar="FILE", help="also show the models reading this summary")
    inspect.add_argument(
        "--id", dest="id_", metavar="ID", help="which article of a corpus (default: the first)"
    )

    for command in (summarize, inspect):
        command.add_argument("--split", help="only this split of a corpus")
        command.add_argument("--overwrite", action="store_true", help="let the output replace a file")
        command.add_argument(
            "--format",
            dest="form",
            metavar="NAME",
            help="txt, html, jsonl, …: the form of standard input, or of files whatever their extension",
        )

    evaluate.add_argument("--data", metavar="PATH", required=True, help=DATA_HELP)
    evaluate.add_argument(
        "--baseline",
        metavar="NAME",
        help="lead or lexrank, at the references' length; or lead1, lead2, lead3, …",
    )
    evaluate.add_argument(
        "--predictions", metavar="FILE", help="a table with id and summary, or a summary a line"
    )
    evaluate.add_argument("--against", metavar="SYSTEM", help="a run, baseline or file, for a paired test")
    evaluate.add_argument("--split", help="default: test, or validation if there is none")
    evaluate.add_argument(
        "--references", default="best", metavar="HOW", help="score several by the best (default) or the mean"
    )
    evaluate.add_argument("--seed", type=int, default=0, help="of the bootstrap and the paired test")

    for command in (prepare, export):
        command.add_argument("--out", metavar="DIR", required=True, help="a new folder")

    export.add_argument("--run", metavar="DIR", required=True, help=RUN_HELP)
    summarize.add_argument("--run", metavar="DIR", help=f"{RUN_HELP} (default)")
    evaluate.add_argument(
        "--run",
        metavar="DIR",
        action="extend",
        nargs="+",
        help=f"{RUN_HELP} (default); several make one table",
    )
    for command in (summarize, inspect, evaluate, export):
        command.add_argument("--checkpoint", default="best", help="best (default), latest or before-rl")
    for command in (train, summarize, inspect, evaluate):
        command.add_argument(
            "--set",
            dest="settings",
            type=_assignment,
            action="extend",
            nargs="+",
            default=[],
            metavar="KEY=VALUE",
            help="override settings, as in decode.beam_size=8",
        )
    for command in (evaluate, prepare):
        command.add_argument("--json", action="store_true", help="print one JSON object")
    for command in (train, summarize, inspect, evaluate, prepare):
        command.add_argument(
            "--encoding", metavar="NAME", help="of the text, such as cp1252 (default: detect)"
        )
        for column in ("article", "id"):
            command.add_argument(f"--{column}-column", metavar="NAME", help="if it has no usual name")
    for command in (train, evaluate, prepare):
        command.add_argument(
            "--summary-column",
            action="append",
            metavar="NAME",
            help="if it has no usual name; give a,b,c for several references",
        )
    return parser
