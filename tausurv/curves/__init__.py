"""Estimates that need no model: survival, cumulative hazard, incidence, and tests between groups."""
