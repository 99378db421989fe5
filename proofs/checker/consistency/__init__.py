"""The first witness: compares each derivative with the file's own forward computation.

differences   numerical derivatives, with an estimate of their error
trials        a forward computation, beside what is offered as its derivatives
links, comparison
              which output is the derivative in which input, and which is not
derivative_mistakes, altered_forward, rewriting
              name the change that reproduces a wrong derivative
intent, judgement
              decide whether a disagreement is a fault, a lawful form or only a doubt
preconditions, callers
              withhold a fault that narrower inputs, or the file's own use of it, may explain
purpose, partners, starting_inputs
              guess which functions matter, which may belong together, and what they take
examination, special_inputs
              search for inputs on which one function agrees, and not by accident
copies        data on which it does not matter which samples are drawn
other_inputs  try what agrees on other options, sizes and ranges
training_round, training_step, training_faults, step_verdict, training_loop
              judge one step of a training loop
activation_use
              finds an activation's derivative being handed its output, in that step
survey        runs all that over a file, and says what became of each function
recognition, large_scores, twins
              find the loss inside a model, try it at large scores, and compare it with its like
"""
