"""The one evaluator: metrics of scored answers, and what was measured of each trained model."""
