import numpy as np


def softmax_loss(W, X, y):
    num_train = X.shape[0]
    loss, dW = 0.0, np.zeros(W.shape)
    for i in range(num_train):
        f = X[i].dot(W)
        f = f - f.max()
        loss += np.log(np.exp(f).sum()) - f[y[i]]
        p = np.exp(f) / np.exp(f).sum()
        for k in range(W.shape[1]):
            dW[:, k] += (p[k] - (k == y[i])) * X[i]
    loss /= num_train
    return loss, dW
