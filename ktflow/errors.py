class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix, and is shown without a traceback."""
