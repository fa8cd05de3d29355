"""Traces as users hold them: alone, or side by side."""

from collections.abc import Mapping
from dataclasses import dataclass

from ntsumm.errors import UserError
from ntsumm.inspection import page
from ntsumm.inspection.record import Record
from ntsumm.storage import Location


class Trace(Record):
    """A record that shows itself as a page in a notebook."""

    def save(self, path: Location) -> None:
        """Write the page as one HTML file."""
        compare({"Summary": self}).save(path)

    def _repr_html_(self) -> str:
        return compare({"Summary": self})._repr_html_()

    def __repr__(self) -> str:
        return f"<Trace of {self.summary!r}>"


@dataclass(frozen=True)
class Comparison:
    """Named traces of one article. In a notebook, it shows itself as a page."""

    traces: dict[str, Trace]

    def save(self, path: Location) -> None:
        """Write the page as one HTML file."""
        page.save(self.traces, path)

    def _repr_html_(self) -> str:
        return page.view(self.traces)


def compare(traces: Mapping[str, Trace]) -> Comparison:
    """Set traces of one article side by side, as in `compare({"ML": first, "RL": second})`."""
    if not (isinstance(traces, Mapping) and traces and all(isinstance(x, Trace) for x in traces.values())):
        raise UserError('give traces by name, as in {"mine": model.trace(article)}')
    if len({trace.article for trace in traces.values()}) > 1:
        raise UserError("only traces of the same article can be compared")
    return Comparison({str(name): trace for name, trace in traces.items()})
