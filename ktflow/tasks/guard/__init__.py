"""The `guard` stage. Kept apart from it are the names that a run needs without importing what the stage does."""

ACCEPT_CHANGES, ALLOW_SHRINK = "KT_ACCEPT_CHANGES", "KT_ALLOW_SHRINK"  # two names for one environment variable
