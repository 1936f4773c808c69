"""The `timbrel` command."""

import io
import sys

import click

from timbrel.cli import fitting, following, research, serving, stores, voices
from timbrel.cli.output import report_error
from timbrel.errors import TimbrelError

INTERRUPTED = 130
COMMANDS = (
    *(voices.enroll, voices.verify, voices.identify, voices.speakers, voices.remove),
    *(following.listen, following.timeline, serving.serve),
    *(stores.export, stores.import_, stores.rebuild),
    *(research.embed, fitting.calibrate, fitting.train),
    *(research.evaluate, research.metrics, research.reproduce, research.download),
)
for command in COMMANDS:
    command.short_help = command.help  # wrapped, not cut


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=COMMANDS,
    context_settings={"show_default": True, "max_content_width": 100},
)
@click.version_option(package_name="timbrel", message="%(version)s")
def app() -> None:
    """Enrol voices, then ask "is this who they claim to be?" or "who is this?".

    Exit status: 0 all accepted, 1 any not accepted, 2 any error.
    """


def main() -> None:
    """Left to themselves, Click and Python fail with status 1, which reads as "not accepted"."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="timbrel", standalone_mode=False))
    except TimbrelError as error:
        report_error(error)
        sys.exit(error.exit_status)
    except click.ClickException as error:
        error.show()
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        sys.excepthook(*sys.exc_info())
    sys.exit(TimbrelError.exit_status)
