"""The HTTP service: parse, call the Recognizer, render."""
