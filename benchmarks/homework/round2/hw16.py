import numpy as np


def sigmoid(x):
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def get_gradients(targets, inputs, weights, bias):
    errors = sigmoid(inputs.dot(weights) + bias) - targets
    grad_w = (inputs * errors[:, np.newaxis]).mean(axis=0)
    grad_b = errors.mean()
    return grad_w, grad_b
