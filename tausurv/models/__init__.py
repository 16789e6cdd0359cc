"""Regression models, and the Newton solver that they share."""
