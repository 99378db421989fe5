import numpy as np


class Scale:
    def build(self, input_shape):
        self._allocate(input_shape[-1])

    def _allocate(self, size):
        self.size = size
        self.gain, self.dgain = np.ones(size), np.zeros(size)

    def clear(self):
        self.dgain = np.zeros(self.size)

    def forward(self, x):
        assert x.shape[1] == self.size
        self.x = x
        return self.gain * x

    def backward(self, dout):
        self.dgain[...] = (dout * self.x).sum(axis=0)
        return dout * self.gain
