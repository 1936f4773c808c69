"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def rate(text: str) -> float:
    try:
        number = float(str(text).strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise BadParameter(f"expected a rate such as 0.01 or 1%, got {text!r}") from None
    return number / 100 if "%" in str(text) else number


SYSTEM_HELP = (
    "timbrel (the default), eigenspace, mar, gmm, hmm, mar+hmm, campplus, a saved file, "
    "or a speaker model's .onnx file (a path, or hf://OWNER/REPO/FILE). "
    "Settings follow a colon: mar:order=3,distance=slr."
)

Store = Annotated[
    str | None,
    Option(
        metavar="PATH|URL",
        help="A file or a PostgreSQL URL. Default: TIMBREL_STORE, or a file in your data folder.",
    ),
]
System = Annotated[str | None, Option(metavar="NAME|FILE", help=SYSTEM_HELP)]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Far = Annotated[
    float, Option(parser=rate, metavar="RATE", help="The false-accept rate to hold: 0.01 or 1%.")
]
Channel = Annotated[int | None, Option(min=1, help="Use this channel alone; 1 is the left.")]
Force = Annotated[bool, Option("--force", help="Add a voice even if it is clearly someone else's.")]
KeepAudio = Annotated[
    bool, Option("--keep-audio", help="Make a new store keep the audio, for rebuild.")
]
Trials = Annotated[Path | None, Option(metavar="FILE", help="A VoxCeleb or Kaldi trial list.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report with plots.")]
Top = Annotated[int, Option(min=1, metavar="K", help="How many of the best candidates count.")]
Jobs = Annotated[
    int | None, Option(min=1, metavar="N", help="Processes to use. Default: one for each core.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on this Dask scheduler's workers.")
]
Prior = Annotated[float, Option(parser=rate, metavar="RATE", help="The target prior of the DCF.")]
