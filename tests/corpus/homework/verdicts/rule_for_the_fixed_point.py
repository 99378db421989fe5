import torch


class Root(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, num_iters):
        root = torch.ones_like(x)
        for _ in range(num_iters):
            root = (root + (1 + x**2) / root) / 2
        ctx.save_for_backward(x, root)
        return root

    @staticmethod
    def backward(ctx, upstream):
        x, root = ctx.saved_tensors
        return upstream * x / root, None
