"""Public benchmarks, downloaded from pinned commits and rebuilt as logs in the generic format."""
