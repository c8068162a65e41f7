"""Running the evaluators over trained seeds."""
