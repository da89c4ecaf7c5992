"""The pytest plugin: a Guest in, Trials out."""
