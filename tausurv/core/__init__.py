"""What every estimator stands on: errors, checks of options, compiled kernels and the result base class."""
