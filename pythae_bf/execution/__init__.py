"""Where the work runs: workers, their tasks, and the run folder."""
