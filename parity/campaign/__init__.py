"""Random analyses of awkward data against live R, to hunt for disagreements that the suite has no case for."""
