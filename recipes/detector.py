"""Train the speech detector that every system shares.

Usage: python recipes/detector.py SPLIT ROOMS OUT   (SPLIT is from recipes/split.py)
"""

import sys
from pathlib import Path

from timbrel.cli.output import track
from timbrel.errors import refuse
from timbrel.evaluation.corpus import read_speakers
from timbrel.training.detector import train_detector
from timbrel.training.library import decoded, sounds_in

STEPS = 6000

if __name__ == "__main__":
    split, rooms, out = map(Path, sys.argv[1:])
    work = split / "detector.checkpoint"
    work.mkdir(exist_ok=True)
    speakers = decoded(read_speakers(split / "train"), work, track, refuse)
    speech = [recording for own in speakers for recording in own]
    noises = sounds_in(split / "noise")
    detector = train_detector(
        speech, noises, sounds_in(rooms), steps=STEPS, checkpoint=work / "detector.pt", track=track
    )
    out.write_bytes(detector.onnx)
