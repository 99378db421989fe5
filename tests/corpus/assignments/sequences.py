"""Optional arguments, integer defaults and indices, with few shapes written down."""
import numpy as np
def smooth(x, width=2, stride=1):
    """x: (N, C, L)"""
    starts = range(0, x.shape[2] - width + 1, stride)
    out = np.stack([x[:, :, s : s + width].mean(axis=2) for s in starts], axis=2)
    return out, (x, width, stride)
def total(x, lengths):
    kept = np.arange(x.shape[1])[None, :] < lengths[:, None]
    return (x * kept[:, :, None]).sum(axis=1)
def unroll(xs, h, Wx, Wh, lengths=None):
    for t in range(len(xs)):
        new = np.tanh(xs[t] @ Wx + h @ Wh)
        h = new if lengths is None else np.where((t < lengths)[:, None], new, h)
    return h
def attend(queries, keys, values, mask=None):
    scores = queries @ keys.swapaxes(1, 2) / np.sqrt(keys.shape[2])
    if mask is not None:
        scores = np.where(mask, scores, -1e9)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return weights / weights.sum(axis=2, keepdims=True) @ values
def contrast(centre, target, others, table):
    near, far = table[target], table[others]
    change = np.zeros_like(table)
    np.add.at(change, others, np.outer(np.tanh(far @ centre), centre))
    return np.tanh(near @ centre) * near, change
def tally(scores, y):
    kept = y != -1
    return (scores[np.arange(len(y)), y] * kept).sum() / kept.sum()
def frozen(table, rate, row=None):
    step = rate * np.tanh(table.T).T
    if row is not None:
        step[row] = 0
    return step
def predict(params, X):
    return (np.maximum(0, X @ params["W1"] + params["b1"]) @ params["W2"] + params["b2"]).argmax(1)
def project(x, w):
    return (x.reshape(len(x), -1) @ w).sum(axis=1)
if __name__ == "__main__":
    attend(np.random.randn(2, 5, 4), np.random.randn(2, 5, 4), np.random.randn(2, 5, 4))
    frozen(np.random.randn(5, 3), 0.1)
