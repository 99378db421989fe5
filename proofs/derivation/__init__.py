"""Derivations: the verdict on each step of a statement, a handout or someone's written work.

`single_statement`, `handout_steps` and `written_derivation` are the three entry points.

What a written line is meant as is a guess from its look and the prose near it, and is always
reported:

- `check_lines`, `chains`, `judge_links`: the lines in turn, as links between sides.
- `classify_definitions`, `case_scope`: when a line defines a name or sets a condition, and for how
  long.
- `solution_steps`: when a line is an equation to solve, and what it should follow from.
- `classify_claims`: when a line that looks like one of those is a claim after all.
- `side_claims`: ranges, shapes and labels, which are claims but no steps.
- `accusations`: the evidence that a counterexample to the reading is one to what the author meant.

No guess of theirs is trusted. Two modules keep one from making anything proved:

- `passed_over`: whether a line that was not judged could be a false claim.
- `rival_readings`: whether a proof holds without what was guessed, and in other shapes.

Whether a step holds is for the prover alone:

- `obligations`: a step as a claim, on the domain that the author means.
- `link_steps`, `equation_steps`, `up_to_constant`: a side against a side, an equation against an
  equation, and steps that hold up to a constant.
- `other_views`, `smaller_claims`: other ways to take a step, and smaller claims that imply it.
- `rounding`, `unspecified`: rounded numbers, and the chain rule through what is never defined.
- `carried_errors`: steps that follow from an earlier slip, or from labels that were not stated.
- `diagnose`: what went wrong, and the corrected line.
"""
