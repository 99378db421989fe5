from proofs.lessons.writing import Handout, Lesson

lesson = Lesson(
    "gradient",
    "The gradient",
    """To lower the loss we need its slope in each weight. The formula for the loss holds logs,
    quotients and exponentials, and nearly all of them cancel. What is left is the error of each
    prediction, times the feature.""",
)
lesson.let("The predicted probabilities are", "p_i := σ(w^T x_i + b)")
lesson.theorem(
    "The slope in the score",
    "One sample's loss changes with its score at the rate of its error.",
    "d/dz ℓ(z, y) = σ(z) - y",
    given="y in {0, 1}",
    proof=Handout("logistic", "The slope in the score"),
)
lesson.theorem(
    "The gradient",
    "The gradient is the mean of the samples, each weighted by its error.",
    "∇_w J(w, b) = (1/n) X^T (p - y)",
    "d/db J(w, b) = (1/n) sum_i (p_i - y_i)",
    proof=Handout("logistic", "The gradient"),
)
lesson.theorem(
    "Least squares has the same form",
    "Only the prediction differs: it is the score itself, with no sigmoid.",
    "∇_w Q(w) = (1/n) X^T (X w - y)",
    proof="""
    ∇_w Q(w) = (1/n) sum_i (w^T x_i - y_i) x_i  -- sum and chain rules
    = (1/n) X^T (X w - y)                       -- $x_i$ is a row of $X$
    """,
)
lesson.theorem(
    "A tug of war",
    """A step against the gradient moves the weights towards each positive sample and away from each
    negative one, by as much as that sample is still in doubt.""",
    "-∇_w J(w, b) = (1/n) sum_i (y_i (1 - p_i) x_i) - (1/n) sum_i ((1 - y_i) p_i x_i)",
    proof="""
    y_i - p_i = y_i (1 - p_i) - (1 - y_i) p_i  -- add and subtract $y_i p_i$
    """,
)
