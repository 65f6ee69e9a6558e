"""The event log as CSV, with one row for each atom of each event."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from app.campaigns.campaign import Campaign
from app.campaigns.events import Event, decode_action
from app.campaigns.store import Store, timestamp

COLUMNS = ("round", "event_id", "issued_at", "mode", "stage", "atom", "reward", "state")
PAGE = 2000
# A spreadsheet that expects another separator also starts a cell after a semicolon, tab or newline.
_BEFORE_FORMULA = re.compile(r"""(?<![^;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠]|')""")


def export(store: Store, campaign: Campaign) -> Iterator[str]:
    """The events issued before the call. Short reads leave the campaign free to serve meanwhile."""
    progress = store.settle(campaign)
    names = [as_text(name) for name in campaign.course.schedule.instance.names]

    def pages() -> Iterator[str]:
        yield _lines([COLUMNS])
        for start in range(1, progress.issued + 1, PAGE):
            page = store.events(campaign, start, min(start + PAGE - 1, progress.issued))
            yield _lines(row for event in page for row in _rows(event, names, progress.closed))

    return pages()


def as_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run, and before an apostrophe."""
    return _BEFORE_FORMULA.sub("'", text)


def _rows(event: Event, names: Sequence[str], closed: int) -> Iterator[Sequence[object]]:
    atoms = decode_action(event.action)
    shared = event.round, as_text(event.id), timestamp(event.issued_at), event.mode, event.stage
    for atom, reward in zip(atoms, event.rewards or "?" * len(atoms), strict=True):
        if event.cancelled:
            yield *shared, names[atom], None, "cancelled"
        elif reward != "?":
            yield *shared, names[atom], int(reward), "rewarded"
        elif event.round <= closed:
            yield *shared, names[atom], 0, "expired"
        else:
            yield *shared, names[atom], None, "open"


def _lines(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
