"""Takes a teacher's solution as the specification, whatever it computes.

Once, from the solution:

specification   which functions are marked, and what each is asked
answer_regions  finds what comments bracket as the students' part
inputs          finds their inputs
plain_shapes    offers shapes without needless axes, where none are written down
variations      changes the usual inputs, so that no mistake hides
adequacy        asks the solution's lines, arguments and mutants whether those are enough
further_inputs  proposes more, for `adequacy` to choose from
own_calls       proposes each distinct call that the solution makes
other_sizes     proposes the same inputs at other sizes
optional_arguments
                proposes values for an argument whose default is None
geometry        keeps windows fitting as strides and sizes change
questions       puts a case to the solution itself
key             the questions and its answers, as plain data
starter         the solution without its answers, for students to fill in

In the student's process, which judges nothing:

served          loads their file, and does what the marker asks
replay          puts a question to anyone's code

In the marker's process, which runs none of their code:

answers         asks a question, and reads the values that come back
live            the solution at hand, for further questions and in place of a wrong helper
marker          decides which functions are right
departure       names the change to the solution's answer that reproduces a wrong one
slips           makes usual slips in the solution's code, for `departure` and `adequacy`
faults          words the findings
"""
