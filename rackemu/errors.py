"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The command prints the message alone and exits with status 2."""


class PoolError(InputError):
    """The processes or the Dask cluster failed, through no fault of the scenario."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Starts the message of any InputError inside with what it concerns."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The tail of an error message: the nearest known word, or else all of them."""
    words = list(known)
    close = get_close_matches(word.lower(), words, n=1)
    return f'did you mean "{close[0]}"?' if close else f"expected one of {', '.join(words)}"
