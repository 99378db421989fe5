"""Judges code that lossproof did not write, and names what is wrong with it.

parsing, source                     load a file's definitions
names, finder, functions            find what to call, and what its arguments stand for
layouts, readings, subjects         search the ways of calling it and of reading its result
fitting, mistakes, penalties        find the formula that reproduces its output
selection, groups, conventions      hold a loss and its derivatives to one convention
probes, stress, strict              try the edges
trainers, training                  judge code that shows no gradient
departures, verdicts, examples      word the findings
judge, isolated                     run it all, in a process with limits
"""
