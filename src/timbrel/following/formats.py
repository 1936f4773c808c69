"""A timeline as RTTM, and as a picture."""

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from timbrel.errors import InvalidArgumentError
from timbrel.files import check_writable, replacing
from timbrel.following.timeline import Turn

PICTURE_FORMATS = (".png", ".svg", ".pdf")
MOST_LANES = 40
UNKNOWN = "unknown"


def _field(text: str) -> str:
    """RTTM's fields part at white space. Escaping it, and the escape, keeps names distinct."""
    return re.sub(r"[\s%]", lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text)


def rttm(turns: Sequence[Turn], recording: str) -> str:
    def speaker(name: str | None) -> str:
        return UNKNOWN if name is None else "%75nknown" if name == UNKNOWN else _field(name)

    return "".join(
        f"SPEAKER {_field(recording)} 1 {turn.start:.2f} {turn.end - turn.start:.2f} "
        f"<NA> <NA> {speaker(turn.speaker)} <NA> <NA>\n"
        for turn in turns
    )


def check_picture(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in PICTURE_FORMATS:
        raise InvalidArgumentError(f"{path}: a picture's name ends in {', '.join(PICTURE_FORMATS)}")
    check_writable(path)


def draw(turns: Sequence[Turn], title: str, path: str | os.PathLike[str]) -> None:
    """A lane for each speaker, in the order that they first speak; unknown voices last."""
    import matplotlib
    from matplotlib.figure import Figure

    check_picture(path)
    lanes = sorted(dict.fromkeys(turn.speaker for turn in turns), key=lambda name: name is None)
    scale, unit = (60, "Minutes") if turns and turns[-1].end > 600 else (1, "Seconds")
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((10, 1.3 + 0.35 * min(len(lanes), MOST_LANES)), layout="constrained")
        axes = figure.subplots()
        for lane, name in enumerate(lanes):
            spans = [
                (t.start / scale, (t.end - t.start) / scale) for t in turns if t.speaker == name
            ]
            axes.broken_barh(spans, (lane - 0.35, 0.7), color="#2563a8" if name else "#9a9a9a")
        axes.set_yticks(range(len(lanes)), [(name or f"({UNKNOWN})")[:40] for name in lanes])
        axes.set(title=title, xlabel=unit, xlim=(0, None), ylim=(max(1, len(lanes)) - 0.5, -0.5))
        axes.spines[["top", "right"]].set_visible(False)
        with replacing(path) as partial:
            figure.savefig(partial, format=Path(path).suffix[1:].lower(), dpi=120)
