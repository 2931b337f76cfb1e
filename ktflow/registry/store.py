"""Where a workspace's models are registered."""

DEFAULT_NAME = "knowledge-tracer"
