import torch

x, y = torch.randn(20, 3), torch.randn(20, 2)
w1, w2 = torch.randn(3, 4, requires_grad=True), torch.randn(4, 2, requires_grad=True)
for _ in range(100):
    loss = (torch.tanh(x.mm(w1)).mm(w2) - y).pow(2).sum()
    loss.backward()
    with torch.no_grad():
        w1 -= 0.0001 * w1.grad
        w2 -= 0.0001 * w2.grad
        w1.grad.zero_()
        w2.grad.zero_()
