"""Where `kt` starts."""

import sys
from pathlib import Path

from ktflow.cli.stage import run_in_this_process
from ktflow.errors import UserError
from ktflow.system.processes import collect_garbage_less_often


def main() -> None:
    collect_garbage_less_often()
    try:
        match sys.argv[1:]:
            # `dvc repro` makes this call for each stage, and importing Typer would add 0.15 s to each.
            case ["stage", name] if not name.startswith("-"):
                run_in_this_process(Path.cwd(), name)
            case _:
                from ktflow.cli.app import app

                app(prog_name="kt")
    except (UserError, OSError) as error:  # an OSError is a full disk or a missing permission: the user's to mend
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # as Typer does
