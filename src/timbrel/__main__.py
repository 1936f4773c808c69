"""The process that runs the `timbrel` command."""

import gc
import os


def run() -> None:
    # Our matrices are small: starting BLAS threads costs more than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage. Searching them is a fifth of a short command.
    gc.set_threshold(100_000)
    from timbrel.cli.app import main

    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
