"""The course's properties: `pytest --pyargs lossproof.course_tests::test_weight_flip`."""

from lossproof.lesson_properties import tests_of
from proofs.lessons.course import PARTS

globals().update({f"test_{name.replace('-', '_')}": tests_of(name) for name in PARTS})
