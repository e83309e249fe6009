"""One module for each engine under test. All have `load`, and the peers have the rest.

load(job, folder, settings)       gives a function from lines to their translations
version()                         raises ImportError if the peer is not installed
choices(job)                      the values to try for each setting, the likeliest first
convert(checkpoint, job, folder)  writes the model in the peer's format

A module imports its libraries inside these functions, so that a timed process pays in start and
memory only for what it runs.
"""
