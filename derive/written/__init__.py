"""Derivations as people write them: from a file's text to formulas, each with its place.

- `text`: characters that remember where in the file they stood.
- `sources`, `macros`: LaTeX, Markdown and notebooks, less what a reader would not see.
- `passages`, `plain`: prose and mathematics, told apart by delimiters or by their look.
- `rows`: a passage of mathematics as formulas, and a formula as sides.
- `idioms`: update rules, "tends to", cases in words and other ways of writing that span formulas.
- `cues`: what the prose says of the formulas near it.
- `script`: all of it read into syntax, in the order in which it takes effect.
"""
