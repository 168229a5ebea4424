"""A matplotlib Figure whose files a publisher accepts. Importing this loads matplotlib."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

_PRINT_DPI, _NOTEBOOK_DPI = 300, 170


@contextmanager
def ignoring_missing_glyphs() -> Iterator[None]:
    """The box in a glyph's place says that it is missing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class PaperFigure(Figure):
    """It belongs to no pyplot window, and changes none of the user's settings."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """With TrueType fonts, as publishers refuse matplotlib's usual Type 3."""
        # A PdfPages writes its fonts when it closes, and they must be of the type that the pages used.
        fonts: Any = {} if isinstance(fname, PdfPages) else {"pdf.fonttype": 42, "ps.fonttype": 42}
        with rc_context(fonts), ignoring_missing_glyphs():
            super().savefig(fname, **{"dpi": _PRINT_DPI, **options})

    def _repr_png_(self) -> bytes:
        self.savefig(picture := BytesIO(), format="png", dpi=_NOTEBOOK_DPI)
        return picture.getvalue()
