"""The `ntsumm` command. Results go to standard output, progress to standard error."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import metadata

from ntsumm.cli.arguments import make_parser
from ntsumm.errors import Interrupted, UserError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name, and so an id, may hold bytes that are no text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        parser = make_parser()
        options = vars(parser.parse_args(argv))
        if options.pop("version"):
            print(metadata.version("ntsumm"))
            return 0
        if (command := options.pop("command")) is None:
            parser.error("give a command: train, summarize, inspect, evaluate, prepare or export")
        if "settings" in options:
            options["settings"] = dict(options["settings"])
        if options.get("summary_column"):
            options["summary_column"] = ",".join(options["summary_column"])

        from ntsumm.cli import commands

        getattr(commands, command)(**options)
        sys.stdout.flush()
    except BrokenPipeError:  # As in `ntsumm summarize … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError, FloatingPointError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print("ntsumm:", *(named or str(error)).splitlines(), file=sys.stderr)
        return 1 if isinstance(error, FloatingPointError) else 2
    except KeyboardInterrupt as stop:
        return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)
    return 0
