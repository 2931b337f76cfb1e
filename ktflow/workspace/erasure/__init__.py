"""Takes forgotten students out of all that ktflow has written. See docs/forget.md."""
