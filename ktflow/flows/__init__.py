"""The Prefect flows and the schedule. Nothing else imports Prefect."""

import os

# The stages speak for themselves on the terminal, so Prefect's own lines go to its server only.
os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
