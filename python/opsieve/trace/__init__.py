"""Watches the PyTorch calls of a user's script, for `record` and `audit`.

The program copies these files into the script's process under another package name, so their
imports of each other are relative.
"""
