"""Logs to work on: simulated ones, and public benchmarks."""
