"""The command line: parse, call the library, render. Heavy modules are imported inside commands."""
