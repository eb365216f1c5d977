"""What only maintainers run. Not shipped."""
