"""The run's report: one HTML file that opens offline. `page.write_report` is the entry point."""
