"""What prose says about the formulas near it. In prose, ⟦x⟧ is a mention and ¤ a formula."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from derive.extract.markdown import HEADING


def _cue(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})", re.IGNORECASE)


def _hint(words: str, said: Callable[[Hints], str] = attrgetter("words")) -> Any:
    cue = _cue(words)
    return property(lambda hints: bool(cue.search(said(hints))))


_ANEW = r"let\b(?! us| me|['’]s)|(?:re)?defin(?:e(?!d (?!as|by|to))|ing)|denot|suppose"
_ANEW += r"|(?:put|take|set)\s*$"
_THEN = r"(?: (?:all|any|every|that|label|labels|the case|the region))*[\W\d]*$"
_REWRITES = (
    r"simplif|substitut|expand|rewrit|becomes|so\b|thus|hence|therefore|gives|get\b|obtain|plug"
    r"|equivalent|using|then\b|also\b|written|reduces|equals|same as|factor|combin|collect|cancel"
    r"|yields|in terms of|split|multipl|distribut|take the log|taking|step\b"
)
_SETS_TO_ZERO = (
    r"(?:to|equals?|be|with) (?:zero|⟦?0)|set(?:ting)?\b|equat(?:e|ing)|vanish|stationar|critical"
    r"|first.order|solv(?:e|ing)|at (?:the|a|an) (?:\w+ )?(?:opt|min|max)|optimality|FOC\b"
    r"|normal equation|maximi[sz]er|minimi[sz]er"
)
_FOR_ALL = r"for (?:all|any|every) (real )?(?:numbers? )?(⟦[^⟦⟧]*⟧(?:(?:,| and) ?⟦[^⟦⟧]*⟧)*)"
_LOSS_NAME = _cue(
    "hinge|squared|absolute|exponential|logistic|focal|huber|poisson|probit|brier|perceptron|ridge"
    "|lasso|quantile|pinball"
)
_IS_A_DERIVATIVE = _cue(
    r"(?:(?P<second>Hessian|second derivative|curvature)"
    r"|gradient(?! (?:de|as)cent| step)|derivative)"
    r"(?:(?!\b(?:let|where|update|step|and)\b)[^.,:])*\b(?:is|equals|becomes)"
    r"(?: (?:therefore|then|thus|now|just|simply|given by))?\W*$|differentiating\b[^.,:]*$"
)


_PLAIN_OPENING = re.compile(
    r"\W*(?:(?:let|assume|suppose|here|where|with|since|because|now|and|that|we|for|an?|any|each"
    r"|the(?: \w+){1,2})\s+)*(?:[⟦‹]|\S+ (?:\S+ )?[⟦‹])",
    re.IGNORECASE,
)
_NEGATION = r"not?\b|nor\b|never|neither|cannot|unless|except|false|wrong|\w+n['’]t"
_HEDGES = _cue(rf"{_NEGATION}|only|if\b|when|whether")
# The words that may touch a formula with no delimiter between. Any other may be an operator.
LINKING = _cue(
    r"and|or|but|so|then|thus|hence|therefore|now|also|again|finally|here|there|if|iff|else|when"
    r"|whenever|where|which|that|since|because|as|for|with|at|by|in|on|from|to|using|given|while"
    r"|otherwise|is|are|be|was|we|it|have|has|gets?|gives?|obtain|yields|find|becomes|means|holds"
    r"|let|set|setting|define|solve|solving|suppose|assume|assuming|take|use|note|recall|check|i|e|s"
)
_NAMES = r"((?:⟦[^⟦⟧]*⟧(?:,? and |, ?)?){1,8})"
_ARRAYS = {1: r"vectors?\b", 2: r"(?:matri(?:x|ces)|operators?\b|⟦\w+\s*(?:\\times|×))"}
# Words that say in English what a formula might, or that change what every formula means.
UNREAD_WORDS = re.compile(
    r"\$ (?:is|equals|is equal to|becomes) \$?[-−]?\d+\b(?!\$? (?:or|if|for|when|at|and)\b|-)"
    r"|complex (?:number|variable|plane|vector|matri)|\$ (?:be|is|are) complex|imaginary"
    r"|\b(?:and only (?:if|when)|(?<!\\)iff)\b"
    r"|\b(?i:mod(?:ulo)?|in degrees|base[- ]\$?(?:2|10|two|ten))\b"
)


def _letters_in(prose: str) -> list[str]:
    return re.findall(r"[⟦,]\s*\\?([a-zA-Z]+)\s*(?=[,⟧])", prose)


def arrays_in(prose: str) -> dict[str, int]:
    """The letters that stand beside a word such as "vector", each with its number of indices."""
    return {
        letter: rank
        for rank, word in _ARRAYS.items()
        for found in re.findall(rf"{word},? {_NAMES}|{_NAMES}(?: [\w-]+){{0,4}}? {word}", prose)
        for letter in _letters_in("".join(found))
    }


def dependences_in(prose: str) -> dict[str, set[str]]:
    """Each letter that may be called a function, with the letters that the clause goes on to."""
    found = re.findall(r"(⟦[^⟦⟧]*⟧)(?: \w+){0,4}? (?:function|depend|var(?:y|ies))([^.;]*)", prose)
    said = {own: set(_letters_in(rest)) for name, rest in found for own in _letters_in(name)}
    marked = re.findall(r"⟦([a-zA-Z])_\{?\\(theta|phi|beta)\}?\(", prose)  # as h_θ(x) is
    return {name: {parameter} for name, parameter in marked} | said


@dataclass(frozen=True)
class Hints:
    """What the English around one formula suggests. The judges see these, and never a cue."""

    words: str  # those that introduce it
    prose: str  # all since the formula before
    remark: str
    after: str = ""  # the words that follow it

    defines_anew = _hint(_ANEW)
    defines = _hint(
        rf"{_ANEW}|(?:(?<!can )(?<!may )(?<!also )write|writing|where|(?<!left )(?<!up )with|here)"
        r"\s*$"
    )
    # These three stand directly beside the formula. Nothing else in the prose lets a line through.
    declares = _hint(
        r"(?:let|define|suppose|assume|assuming|solve|(?:^\W*|(?:we|now|and|us|then) )"
        r"(?:take|set|put|fix|choose))(?: that)?[\s:]*$",
        attrgetter("prose"),
    )
    is_labelled = _hint(r"^(?:definition|assumption)(?::|$)", lambda h: h.remark.strip())
    hypothesises = _hint(
        rf"(?:if|when(?:ever)?|(?-i:Where)|for|at|with|provided|given|or|case(?: \w+)?){_THEN}"
    )
    # Within a clause, as in "we arrive at" and "it holds when", these may as well offer a result.
    may_conclude = _hint(
        rf"(?!(?:and|now|but|or|so|then|in|the)\b)\w+ (?:at|with|case|if|when|for){_THEN}"
    )
    reports = _hint(
        r"recall|know|so\b|thus|hence|therefore|then\W*$|gives|get\b|obtain|yields|find\b|follows"
        r"|becomes|clearly|shows?\b|answer|result|solution|for (?:all|any|every)"
    )
    generalises = _hint(
        r"in general|general case|arbitrary|no longer|(?:problem|exercise|question|task) \d"
        r"|(?:without|drop|remov|relax|lift)[\w ]{0,20}(?:assum|condit|restric|constrain|hypoth)",
        attrgetter("prose"),
    )
    recalls = _hint(r"recall|remember|as before|from above|earlier|we (?:found|showed|had|saw)")
    concludes = _hint(
        r"(?:so|thus|hence|therefore|gives|get|obtain|yields)\W*$|simplif|expand|rewrit"
    )
    draws = _hint(r"(?:then|so|thus|hence|therefore|gives|get|obtain|yields)\W*$")
    quantifies = _hint(rf"{_FOR_ALL}[\s,:]*(?:we have\W*)?$")
    claims = _hint(
        r"(?:show|prove|verify|check|claim|conclude)s? that\W*$|to (?:show|prove|verify)\W*$"
        r"|for (?:all|every)\b[^.]*have\W*$"
    )
    in_general = _hint(
        r"in general|generally|usually|not always|beware|careful", lambda h: h.words + h.remark
    )
    quotes_a_mistake = _hint(
        r"(?:mistake|error) (?:is|would be) to (?:write|think|say|assume|claim)(?: that)?\s*$"
        r"|is (?:wrong|incorrect|tempting|false|not true) "
        r"(?:to (?:write|think|say)(?: that)?|that)\s*$"
    )
    solves = _hint(r"to (?:zero|⟦?0)|solving|solution is")
    rewrites = _hint(_REWRITES)
    goes_on = _hint(_REWRITES, attrgetter("prose"))
    differentiates = _hint(r"differentiat|(?<!second )derivative|gradient")
    takes_logs = _hint(r"tak(?:e|ing) (?:the )?(?:natural )?log")
    equals = _hint(
        r"simplifies to|equals|becomes|reduces to|is the same as|is equal to"
        r"|simplifying|expanding|rearranging"
    )
    sets_to_zero = _hint(_SETS_TO_ZERO)
    sets_to_zero_nearby = _hint(_SETS_TO_ZERO, lambda h: f"{h.prose[-200:]} {h.words}")
    sets_to_zero_after = _hint(_SETS_TO_ZERO, attrgetter("remark"))
    at_an_optimum = _hint(r"stationar|first.order|optim|FOC\b|at (?:the|a) m(?:in|ax)")
    drops_constants = _hint(
        r"(?:drop|ignor|omit|discard|remov|up to|without)[^.]*(?:constant|depend)",
        lambda h: h.prose[-200:] + h.remark,
    )
    supposes = _hint(
        r"if\b|iff\b|when|suppos|assum|case\b|provided|given|such that|subject to|constrain|requir"
        r"|boundary|solv(?:e|ing)|want|need|model|condition|satisf|predict|threshold"
    )
    # The first kind opens a case that outlasts its sentence; the second does if a display follows.
    opens_case = _hint(r"suppos|assum|case\b|let\b|take\b|consider|fix\b|choose|example|set\s*$")
    conditional = _hint(
        rf"(?:at|where|with|provided|given|on|suppose|assume|assuming|let|since){_THEN}"
    )
    since = _hint(rf"since{_THEN}")
    branches = _hint(rf"(?:if|when|whenever|(?-i:Where)|region|branch|for|case(?: \w+)?){_THEN}")
    loosely_branches = _hint(r"(?:if|when|for|case)\b.{0,40}$")
    at_a_point = _hint(r"at(?: the point)?\s*$")
    closes_cases = _hint(
        r"combin|(?:both|either|all|two|each|these) cases?|in general|together|overall|summar"
        r"|compact|in one\b|single (?:formula|expression)|unif|for (?:any|all|every)\b|general\b",
        attrgetter("prose"),
    )
    otherwise = _hint(r"otherwise|else\b|elsewhere", lambda h: h.prose[-40:])
    quotes = _hint(r"recall|using|use\b|know|given|since|because")
    grants = _hint(r"suppos|assum|(?:are|is) given\b(?! by)|given that|subject to|constrain|if\b")
    mentions_symmetry = _hint(r"\w*symmetr", attrgetter("prose"))
    of_any_matrices = _hint(
        r"^(?!.*(?:commut|diagonal|\bif\b|when)).*\bmatri(?:x|ces)", lambda h: h.words.strip()
    )

    @property
    def new_item(self) -> bool:
        return bool(re.search(r"\\(?:item|\w*(?:prob|part|question))", self.prose))

    @property
    def is_qualified(self) -> bool:
        """Whether the words after it limit it, or call it false."""
        is_denied = re.search(r"(?i)^[ .]*\n?[^\n]{0,40}\b(?:false|wrong|incorrect)\b", self.after)
        return bool(is_denied or re.match(rf"{RESTRICTS.pattern} (?!all|any|every)\w", self.after))

    @property
    def is_negated(self) -> bool:
        """Whether its own clause has a negation before it, or within three words after it."""
        before = re.split(r"[,.;:\n]", self.prose)[-1]
        after = re.split(r"[,.;:\n]", self.after)[0].split()[:3] + self.remark.split()[:2]
        return bool(_cue(_NEGATION).search(" ".join([before, *after])))

    @property
    def new_problem(self) -> bool:
        return bool(
            re.search(r"(?:\x01|\n)\W*(?:Problem|Exercise|Question|Task|Q)\s*\d", self.prose)
        )

    @property
    def has_words(self) -> bool:
        """Whether more than one word, such as "so", stands since the formula before."""
        return HEADING in self.prose or len(re.findall(r"[a-zA-Z]+|[^\W\d]", self.prose)) > 1

    @property
    def follows_words(self) -> bool:
        return bool(re.search(r"\w", self.prose))

    @property
    def states_plainly(self) -> bool:
        """Whether a sentence that puts a condition in words has nothing that could undo it."""
        return bool(_PLAIN_OPENING.match(self.words)) and not _HEDGES.search(self.words)

    @property
    def explains(self) -> bool:
        return bool(EXPLAINS.match(self.prose))

    @property
    def justifies(self) -> bool:
        return bool(JUSTIFIES.match(self.prose))

    @property
    def restricts(self) -> bool:
        """Whether the prose opens by limiting the formula before it."""
        return bool(RESTRICTS.match(self.prose))

    @property
    def freed(self) -> dict[str, bool]:
        """The letters after "for all", each with whether it is said to take all real values."""
        found = _cue(_FOR_ALL).findall(self.words)
        return {name: bool(real) for real, names in found for name in re.findall(r"\w+", names)}

    @property
    def freed_after(self) -> dict[str, bool]:
        """The same, from the words that follow the formula."""
        return replace(self, words=self.after * self.after.lstrip(" ,").startswith("for")).freed

    def quantified(self, letters: frozenset[str]) -> frozenset[str]:
        """Those of its letters to which the words may give a range, which is then not read."""
        near = f"{self.words} {re.split('[.;]', self.after)[0]}"
        named = set(_letters_in(" ".join(re.findall(r"(?i)\bfor (?:\w+ ){0,3}⟦[^⟦⟧]*⟧", near))))
        is_all = re.search(r"(?i)everywhere|\bfor (?:all|any|every) (?:real|number)", near)
        return letters if is_all else letters & named

    @property
    def introduced(self) -> set[str]:
        """The letters that the prose may bring in again, which are all that it does not cite."""
        said = re.sub(
            r"(?:respect to|w\.r\.t\.?|\bin|\b[Tt]he \w+) ⟦[^⟦⟧]*⟧(?! is)", "", self.prose
        )
        return set(re.findall(r"⟦\\?([a-zA-Z]+)⟧", said))

    @property
    def losses(self) -> set[str]:
        return set(_LOSS_NAME.findall(self.words.lower()))

    @property
    def order_of_derivative(self) -> int:
        """1 after "the gradient is", 2 after "the Hessian is", and otherwise 0."""
        said = _IS_A_DERIVATIVE.search(self.words)
        return (2 if said["second"] else 1) if said else 0


# Between a formula and a later one that is needed to read it.
EXPLAINS = re.compile(r"[\s,;(]*(?:where|with|in which|[.\s]*[Hh]ere)\b")
RESTRICTS = re.compile(r"[\s,;(]*(?:if|for|when(?:ever)?|provided|assuming|as long as|valid for)\b")
JUSTIFIES = re.compile(r"[\s,;(]*(?:since|because|as|using|given)\b")

_NAME = r"⟦([^⟦⟧,]{1,30})⟧"
_SPACE = r"‹([^‹›,]{1,30}?)\s*(?:\\in\b|∈)[^‹›]*›"  # a name, as it stands in A ∈ R^{n×n}
# Only these may stand before an adjective. Any other word, such as "hardly", may undo it.
_ARTICLE = r"\b(?:an?|any|the|every|all|each|some|for|with|given|real|square)\s+(?:⟦[^⟦⟧]*⟧\s+)?"
_IS = r"[\s,]*(?:which |that )?(?:is|be|are|denotes?|as)\s+(?:an?\s+|any\s+|the\s+)?"
_MINUS_ONE = r"⟦?[-−]\s?1⟧?"
_PROPERTIES = {
    r"above ⟦?0|(?:strictly )?positive\b(?! (?:semi|def|class|label|example))": "{} > 0",
    r"negative(?=\s*(?:[,.;]|$|number|constant|real))": "{} < 0",
    r"real numbers?": "{} in R",
    r"integers?(?=\s*(?:[,.;]|$|greater|less))": "{} in Z",
    r"(?:square|invertible) matri(?:x|ces)": "{} is a matrix",
    r"non-?negative|not negative|0 or more|a count": "{} >= 0",
    r"(?:(?:real|square|also|always|and|⟦[^⟦⟧]*⟧),? )*symmetric": "{} symmetric",
    r"(?:symmetric,? (?:and )?)?positive definite": "{} positive definite",
    r"(?:symmetric,? (?:and )?)?positive semi-?definite|covariance matrix": (
        "{} positive semidefinite"
    ),
    r"diagonal matrix|diagonal\b(?! (?:entr|elem|of))": "{} diagonal",
    r"between ⟦?0⟧? and ⟦?1": "0 <= {} <= 1",
    (
        r"(?:logistic |standard )?sigmoid(?!(?: function)? of)|logistic function(?! of)"
    ): "{}(t) = sigmoid(t)",
    r"row vector": "{} is a row vector",
}
_LABELS = {
    r"one[- ]hot": "{} is one-hot",
    r"⟦?0⟧? or ⟦?1|⟦?1⟧? or ⟦?0|binary (?:labels?|targets?|outcomes?)|is binary": "{} in {{0, 1}}",
    rf"{_MINUS_ONE} or ⟦?\+?1|1⟧? or {_MINUS_ONE}|(?:±|\\pm)\s?1": "{} in {{-1, 1}}",
}
_DENIES = _cue(r"(?:not|never|rather than|instead of)\b[^,.;:⟦‹]{0,15}$")


def _affirmed(pattern: str, sentence: str) -> Iterator[re.Match[str]]:
    """The matches that are neither denied nor only one of several alternatives."""
    for found in re.finditer(pattern, sentence):
        is_denied = _DENIES.search(sentence[: found.start()])
        if not (is_denied or re.match(r"⟧? or\b", sentence[found.end() :])):
            yield found


def stated_in(sentence: str) -> Iterator[tuple[str, str]]:
    """Conditions put in words, as in "$A$ is symmetric": a name, and a pattern for it."""
    for words, condition in _PROPERTIES.items():
        for found in _affirmed(
            rf"(?:{_NAME}(?:, | and )+){{0,8}}{_NAME}{_IS}(?:{words})", sentence
        ):
            names = re.findall(_NAME, re.split(rf"(?<=⟧){_IS}", found[0])[0])
            is_plural = re.search(r" are |matrices|numbers|integers", found[0])
            yield from ((name, condition) for name in (names if is_plural else names[-1:]))
        noun = r"(?:\s+(?:constant|number|real|scalar|matrix|parameter|function))*"
        for form in (
            rf"{_ARTICLE}(?:{words}){noun}\s+(?:{_NAME}|{_SPACE})",
            rf"{_SPACE}{_IS}(?:{words})",
        ):
            for found in _affirmed(form, sentence) if "<=" not in condition else ():
                yield found[found.lastindex or 0], condition
    true = r"(?:true|correct|target|actual)"
    for form in (
        rf"{true} (?:\w+ ){{1,2}}⟦([a-z])⟧",
        rf"⟦([a-z])⟧{_IS}(?:index of the )?{true} (?:class|label|word)",
    ):
        letters = (found[1] for found in _affirmed(form, sentence))
        yield from ((letter, "{} is the true class") for letter in letters if letter not in "yt")
    for words, condition in _LABELS.items():
        if any(_affirmed(words, sentence)):
            names = re.findall(r"[⟦‹](?:\\\w+\{)?([yt])(?![a-zA-Z])", sentence)
            if names or re.search(r"label|target|outcome|class|one.hot", sentence):
                yield (names or ["y"])[0], condition
