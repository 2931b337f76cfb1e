"""What every model is built on: its contract and configuration, and the arrays and batches that it reads."""
