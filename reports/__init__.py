"""The evidence record, and its rendering. Nothing here computes a statistic."""
