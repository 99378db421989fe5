# The public names. `__init__.py` reads this list too, and imports each name on first use.
from derive.document import Figure as Figure
from derive.document import Plot as Plot
from derive.document import Series as Series
from derive.document import Slider as Slider
from derive.document import Sliders as Sliders
from derive.document import Table as Table
from derive.errors import BadInput as BadInput
from derive.errors import LossproofError as LossproofError
from derive.errors import NotVerified as NotVerified
from derive.errors import Undecided as Undecided
from lossproof.boosting import boosting_objective as boosting_objective
from lossproof.building import Build as Build
from lossproof.building import build as build
from lossproof.catalogue import losses as losses
from lossproof.checking import Check as Check
from lossproof.checking import as_tests as as_tests
from lossproof.checking import check as check
from lossproof.courses import Course as Course
from lossproof.courses import lesson as lesson
from lossproof.deriving import Derivation as Derivation
from lossproof.deriving import derive as derive
from lossproof.estimators import LinearClassifier as LinearClassifier
from lossproof.estimators import LinearRegressor as LinearRegressor
from lossproof.generating import Generated as Generated
from lossproof.generating import generate as generate
from lossproof.lesson_properties import PropertyReport as PropertyReport
from lossproof.lesson_properties import tests_of as tests_of
from lossproof.proving import Proof as Proof
from lossproof.proving import prove as prove
from lossproof.teaching import Taught as Taught
from proofs.lessons.writing import Handout as Handout
from proofs.lessons.writing import Lesson as Lesson

__version__: str
