"""Minimises the objective of a generated module. Every loss and derivative comes from that module.

    solution = solve(Problem(code, X, y, l2=0.1), Settings(solver="gd"))

To add a solver, give it an entry in `driver.SOLVERS`.
"""

from numeric.solvers.driver import SOLVERS, Solution, solve
from numeric.solvers.problem import Code, Problem
from numeric.solvers.run import Settings
from numeric.solvers.start import best_constant

__all__ = ["SOLVERS", "Code", "Problem", "Settings", "Solution", "best_constant", "solve"]
