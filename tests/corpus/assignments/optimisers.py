"""Steps whose settings and state are optional, and which no call here shows."""
import numpy as np
def rms_step(w, dw, config=None):
    if config is None:
        config = {}
    config.setdefault("rate", 0.01)
    config.setdefault("decay", 0.99)
    config.setdefault("eps", 1e-8)
    config["count"] = config.get("count", 0) + 1
    square = config["decay"] * config.get("square", np.zeros_like(w)) + (1 - config["decay"]) * dw**2
    config["square"] = square
    unbiased = square / (1 - config["decay"] ** config["count"])
    return w - config["rate"] * dw / (np.sqrt(unbiased) + config["eps"]), config
def shorten(g, limit=50.0):
    return g * min(1.0, limit / np.linalg.norm(g))
def schedule(step, rate, warmup=100):
    if step < warmup:
        return rate * step / warmup
    return rate * np.sqrt(warmup / step)
class Heavy:
    def __init__(self, friction=0.1):
        self.friction, self.velocity = friction, None
    def step(self, w, dw):
        if self.velocity is None:
            self.velocity = np.zeros_like(w)
        self.velocity = (1 - self.friction) * self.velocity - dw
        return w + self.velocity
