"""Lessons: claims stated once, then proved, run as properties on generated code, and printed.

course/                   one file for each lesson; to add one, name it in `course.CONTENTS`
writing                   what a lesson is made of
vocabulary, facts         the functions that generated code computes, and all that may be cited
scope, judging            from text to a verdict
evaluating, properties    from the same text to a Hypothesis property
faults                    broken implementations, for the properties to catch
lab, plotting             what experiments work with
composing                 all of it as a document
"""
