"""The one gate for sound: any source in, blocks of 16 kHz mono out."""
