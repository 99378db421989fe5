"""The judges: the prover, the accuracy audit and the properties."""
