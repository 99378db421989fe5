def descend(objective, start, rate, iterations):
    x = start
    for _ in range(iterations):
        loss, slope = objective(x)
        x = x + rate * slope
    return x, loss
