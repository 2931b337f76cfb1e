"""A workspace: its parameters, its DVC pipeline, and the running of its stages."""
