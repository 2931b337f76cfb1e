"""What the log says of its questions, its concepts and its groups of students. See docs/analysis.md."""
