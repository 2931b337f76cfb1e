"""Where `kt` starts. A run calls `kt stage NAME` a dozen times, so that call is spared building every command."""

import sys
from pathlib import Path

from ktflow.errors import UserError
from ktflow.quick_start import collect_less_often, reuse_freed_memory


def main() -> None:
    match sys.argv[1:]:
        case ["stage", name] if not name.startswith("-"):
            _run_stage(name)
        case _:
            from ktflow.cli import app

            app.main()


def _run_stage(name: str) -> None:
    collect_less_often()
    reuse_freed_memory()
    from ktflow.workspace.layout import Layout
    from ktflow.workspace.runner import run_stage

    try:
        sys.exit(run_stage(Layout(Path()), name))
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)  # as for every other command; the flow takes any other ending for a failure to retry
