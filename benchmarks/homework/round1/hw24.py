import numpy as np


def binary_cross_entropy(features, labels, weights, bias):
    logits = np.einsum("ij,j->i", features, weights) + bias
    per_row = np.clip(logits, 0, None) - logits * labels + np.log1p(np.exp(-np.abs(logits)))
    return float(per_row.mean())
