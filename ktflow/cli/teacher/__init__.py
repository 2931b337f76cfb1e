"""The page that `kt report` writes for a teacher. See docs/teachers.md."""
