"""`run --simulate`: from its options to the simulator's settings, and from its tallies to a report."""
