"""The trained model that comes with the package, and the word that names it wherever a run is asked for."""

from pathlib import Path

from ntsumm.storage import Location

SHIPPED = "shipped"
SHIPPED_FOLDER = Path(__file__).parent / SHIPPED


def is_shipped(run: Location) -> bool:
    """The user's own folder of that name comes first."""
    return run == SHIPPED and not Path(SHIPPED).is_dir()
