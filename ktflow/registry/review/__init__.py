"""Compares a challenger with the champion, and promotes through that comparison."""
