"""The parts of the `soak` scenario."""
