"""R as a reference: the pinned toolchain, the worker process and what is sent to it."""
