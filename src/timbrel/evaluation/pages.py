"""Self-contained HTML pages of tables and plots. All text is escaped here."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape

import matplotlib
from matplotlib.figure import Figure

from timbrel.files import replacing

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c1c1c; background: #fff }
div { overflow-x: auto }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .75rem; border-bottom: 1px solid #ddd }
th { border-bottom: 2px solid #888 }
img { max-width: 100% }
h2 { margin-top: 2.5rem }
"""
PLOT_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "lines.markersize": 4,
}


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header."""
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * (len(rows) - 1)], rows, strict=True)
    )
    return "<div><table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def plot(description: str, draw: Callable[[Figure], object], height: float = 3.6) -> str:
    buffer = io.BytesIO()
    with matplotlib.rc_context(PLOT_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(9, height), layout="constrained")
        draw(figure)
        figure.savefig(buffer, format="png", dpi=110)
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def write_page(path: str | os.PathLike[str], title: str, parts: Iterable[str]) -> None:
    page = (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{STYLE}</style>\n{heading(title, 1)}\n"
    )
    with replacing(path) as partial:
        partial.write_text(page + "\n".join(parts) + "\n</html>\n", "utf-8", "replace")
