"""Finds inputs on which anyone's function runs. Everything here is a guess, and none is a verdict.

routines      a submission's functions and methods, and what their syntax shows
inventory     lists those of a submission
specs         descriptions of values, from which fresh ones are drawn
experiment    a few calls in a row, with a description of each argument
usage         how a routine's syntax uses a name
hints         first guesses, from docstrings, usage and names
objectives    a known function, for an optimiser to lower
written_shapes
              the shapes in docstrings
other_forms   the same data in another coding or shape
recorded      the calls that the file itself makes
earlier_calls what one call may take from another
blame         the inputs that an error points to
moves         the changes that may mend an error
repair_search repairs a guess, by those changes
"""
