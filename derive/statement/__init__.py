"""Statements, whose names nobody declared: from text to a claim that the prover can judge.

- `usage`, `names`, `operators`, `phrases`: text to syntax, by the grammar of `derive.notation`.
- `syntax`, `display`: the syntax, and how it is shown back.
- `conditions`, `sets`, `setting`, `samples`: what is assumed and defined.
- `ranks`, `tensors`: which names are vectors or matrices, and their algebra.
- `indices`, `quantities`, `calls`, `meaning`: the interpreter that makes syntax a scalar claim.
- `reading`: a whole statement, with its definitions and conditions.
"""
