"""Synthesise the clips in examples/ with Piper.

Usage: python recipes/demo_clips.py OUT   (needs piper-tts, huggingface_hub and ffmpeg)
"""

import subprocess
import sys
import tempfile
import wave
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICES = {
    "ada": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    "ben": "en/en_US/john/medium/en_US-john-medium",
    "cleo": "en/en_GB/cori/high/en_GB-cori-high",
    "stranger": "en/en_US/norman/medium/en_US-norman-medium",
}
ENROLMENT = (
    "The ferry leaves at a quarter past six, so we should pack the sandwiches tonight and look for "
    "both umbrellas.",
    "My neighbour grows yellow tomatoes on her roof, and every August she brings a huge basket of "
    "them downstairs.",
    "Please remind me to change the kitchen light bulb, water the ferns, and phone the garage "
    "about those brakes.",
)
CALL = "Hello, I am calling about the parcel that was due on Thursday. Could you check where it is?"


def speak(voice: PiperVoice, text: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(suffix=".wav") as plain:
        with wave.open(plain.name, "wb") as file:
            voice.synthesize_wav(text, file)
        encoding = ["-b:a", "24k", "-metadata", "comment=synthetic speech", "-bitexact"]
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", "-i", plain.name, *encoding, path], check=True
        )


if __name__ == "__main__":
    out = Path(sys.argv[1])
    for name, model in VOICES.items():
        files = [
            hf_hub_download("rhasspy/piper-voices", model + end) for end in (".onnx", ".onnx.json")
        ]
        voice = PiperVoice.load(*files)
        speak(voice, CALL, out / "calls" / f"{name}.opus")
        for number, text in enumerate(ENROLMENT if name != "stranger" else (), 1):
            speak(voice, text, out / "voices" / name / f"{number}.opus")
