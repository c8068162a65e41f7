"""The jobs: run, train, evaluate, compare and tune."""
