"""A progress bar for the few jobs that are slow by nature."""

from collections.abc import Iterable, Sequence


def track[Item](items: Sequence[Item], description: str, *, slow: bool) -> Iterable[Item]:
    """The items, with a bar on a terminal or in Jupyter if the job is `slow`. Logs stay clean."""
    if not slow:
        return items
    from rich import console, progress

    screen = console.Console(stderr=True)
    watched = screen.is_terminal or screen.is_jupyter
    return progress.track(items, description, console=screen, transient=True, disable=not watched)
