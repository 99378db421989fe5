import torch


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x, scale)
        return x * scale

    @staticmethod
    def backward(ctx, upstream):
        x, scale = ctx.saved_tensors
        dx = upstream * scale if ctx.needs_input_grad[1] else None
        dscale = upstream * x if ctx.needs_input_grad[0] else None
        return dx, dscale
