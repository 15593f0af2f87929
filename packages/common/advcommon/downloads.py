"""Files from the web, through pooch. Nothing appears under its name until it is whole."""

from pathlib import Path

from advcommon.errors import InputError


def download(url: str, path: Path) -> Path:
    """Return `path`, downloading it first unless it is there."""
    import pooch  # slow to import, and seldom needed

    try:
        return Path(pooch.retrieve(url, None, path.name, path.parent, progressbar=True))
    except OSError as error:
        raise InputError(f"{url} could not be downloaded ({error}). Try again, or save it by hand.") from error
