"""Link the project's speech into the folders that the bundled systems are fitted on.

Usage: python recipes/split.py SPEECH OUT

Common Voice speakers whose id ends in 0 serve cohorts and calibration, and those ending in 1 are
kept for reporting. The last sound of each kind of noise is kept for reporting too.
"""

import sys
from pathlib import Path

LARGE_LANGUAGES = ("en", "zh")  # the others have too few speakers to pair within a language


def place_of(speaker: str) -> str:
    if not speaker.startswith("cv-") or speaker[-1] not in "01":
        return "train"
    if speaker[-1] == "1":
        return "report"
    language = speaker.split("-")[1]
    return f"cohort-{language if language in LARGE_LANGUAGES else 'other'}"


def link(target: Path, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    place.symlink_to(target.resolve())


def split(speech: Path, out: Path) -> None:
    for speaker in sorted((speech / "background").iterdir()):
        link(speaker, out / place_of(speaker.name) / speaker.name)
    for kind in sorted((speech / "noise").iterdir()):
        *seen, unseen = sorted(kind.iterdir())
        for sound in seen:
            link(sound, out / "noise" / kind.name / sound.name)
        link(unseen, out / "unseen-noise" / kind.name / unseen.name)


if __name__ == "__main__":
    split(*map(Path, sys.argv[1:]))
