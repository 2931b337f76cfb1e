"""The HTTP service behind `kt serve`."""
