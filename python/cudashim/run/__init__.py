"""`cudashim run`: gather evidence, choose drop-ins, and become the command."""
