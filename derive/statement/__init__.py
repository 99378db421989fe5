"""Statements, whose names nobody declared: from text to a claim that the prover can judge.

usage, names, operators, phrases    text to syntax, by the grammar of `derive.notation`
syntax, display                     the syntax, and how it is shown back
ranks, meaning                      which names are vectors, and the scalar claim that results
reading                             a whole statement, with its definitions and conditions
"""
