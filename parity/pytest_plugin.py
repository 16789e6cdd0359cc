"""The pytest plugin. Every pytest run in the environment loads it, so it imports nothing heavy until it is used."""
