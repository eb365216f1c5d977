"""Other people's software, run with and without cudashim. `scripts/test-corpus` is the command."""
