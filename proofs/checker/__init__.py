"""Judges code that lossproof did not write, and names what is wrong with it.

`source` loads a file, `functions` finds what to call, `layouts` and `readings` say how it may be
called, `fitting` finds which entry of `mistakes` reproduces its output, `conventions` holds the
parts to one convention, and `stress` tries the edges. `judge` runs those in order.
"""
