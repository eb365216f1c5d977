"""The catalogue: every fact about a single library, read from the data in stubs/."""
