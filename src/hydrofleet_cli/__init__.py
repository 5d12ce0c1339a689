"""The command line, with each module named after the command that it holds.

Commands import the library late, so that `--help` is quick and a boat needs no training library.
"""
