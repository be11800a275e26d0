"""The parts that have no Ruby file: options, reports, progress, the optimum and drawing."""
