"""Fit the bundled cohort and calibration of `campplus`, and save them without the weights.

Usage: python recipes/campplus.py MODEL.onnx DIR...
"""

import sys
from dataclasses import replace

import numpy as np

from timbrel import calibrate, pretrained
from timbrel.catalogue import CAMPPLUS, MODELS
from timbrel.cli.output import track
from timbrel.features.network import Network

if __name__ == "__main__":
    system = calibrate(*sys.argv[1:], track=track)
    encoder = system.extractor.method.encoder
    np.save(pretrained.CAMPPLUS_CHECK, encoder.of_samples(pretrained.check_signal()))
    weightless = pretrained.with_encoder(system, replace(encoder, network=Network(b"")))
    replace(weightless, name=CAMPPLUS, watcher=None).save(MODELS / f"{CAMPPLUS}.timbrel")
