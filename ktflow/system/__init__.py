"""Files, hashes and processes. Nothing here knows about students."""
