"""Runs a user's reference in the worker: traces it for a derived bound, or measures its error."""
