"""The jobs: run, train, evaluate, compare, tune and export."""
