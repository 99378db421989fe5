"""The mathematics: notation in; losses, rules and steps; LaTeX out."""
