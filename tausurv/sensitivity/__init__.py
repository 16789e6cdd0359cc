"""What dependent censoring could do to a curve."""
