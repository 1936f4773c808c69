"""Ways to turn frames into statistics, templates and raw scores. No I/O."""
