"""The part of opsieve that runs in the user's interpreter: the worker and its adapters."""
