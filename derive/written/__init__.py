"""Derivations as people write them: from a file's text to formulas, each with its place.

text        characters that remember where in the file they stood
sources     LaTeX, Markdown and notebooks, less what a reader would not see
macros      the author's own commands, and those that only decorate
passages    prose and mathematics, by delimiters or, in `plain`, by their look
rows        a passage of mathematics as formulas, and a formula as sides
cues        what the prose says of the formula that follows
script      all of it read into syntax, in the order in which it takes effect
"""
