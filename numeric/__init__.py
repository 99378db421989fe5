"""Formulas to floats: stable forms, the high-precision reference and code emitters."""
