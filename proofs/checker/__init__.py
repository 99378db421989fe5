"""Judges code that lossproof did not write, and names what is wrong with it.

`source` loads a file, and `functions` finds what to call. `layouts` and `readings` say how it may
be called, and `subjects` searches those ways. `fitting` finds which entries of `mistakes` and
`penalties` reproduce the output. `groups` and `conventions` hold a loss and its derivatives to one
convention, `stress` tries the edges, and `verdicts` words the findings. `judge` runs it all.
"""
