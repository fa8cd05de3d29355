"""One writer for a `gs://` folder. Cloud storage has no locks, so the writer keeps renewing a small object.

Each write names the generation that it replaces, so of two that reach for the lease, only one gets it.
"""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.runs.bucket import BucketError, BucketFolder

LEASE = ".ntsumm-lease"
RENEW_SECONDS = 10.0


@contextlib.contextmanager
def leased(folder: BucketFolder) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if the lease was lost. A lease that is no longer renewed is taken over."""
    owner, ending = uuid.uuid4().hex.encode(), threading.Event()
    taken = f"another process is writing to {folder.address}"

    def is_ours() -> bool:
        return (folder.read(LEASE) or b"").startswith(owner)

    def check() -> None:
        if not is_ours():
            raise UserError(taken)

    def rewrite(content: bytes) -> None:
        # The next renewal may get through, and a lease that could not be given up runs out.
        with contextlib.suppress(BucketError):
            generation = folder.generation(LEASE)
            if is_ours():
                folder.replace(LEASE, generation, content)

    def renew() -> None:
        while not ending.wait(RENEW_SECONDS):
            rewrite(b"%s %f" % (owner, time.time()))

    generation = folder.generation(LEASE)
    if folder.read(LEASE):
        patience = 3 * RENEW_SECONDS
        say(f"waiting {patience:.0f} seconds to see whether the last writer of {folder.address} is alive")
        time.sleep(patience)
        latest = folder.generation(LEASE)
        if not folder.read(LEASE):  # It has ended meanwhile.
            generation = latest
    if not folder.replace(LEASE, generation, owner):
        raise UserError(taken)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        ending.set()
        renewer.join()
        rewrite(b"")  # Emptied, since gcsfs cannot delete on a condition.
