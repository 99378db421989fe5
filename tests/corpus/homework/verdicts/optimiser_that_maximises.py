def maximise(f, grad_f, x, rate, steps):
    for _ in range(steps):
        x = x + rate * grad_f(x)
    return x, f(x)
