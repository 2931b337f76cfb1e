"""The interactions table, and the one set of rules that makes it from a file, a frame or a request."""
