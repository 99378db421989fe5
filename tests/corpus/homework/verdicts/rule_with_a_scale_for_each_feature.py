import torch


class Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, input, gamma, beta):
        ctx.save_for_backward(input, gamma)
        return gamma * input + beta

    @staticmethod
    def backward(ctx, upstream):
        input, gamma = ctx.saved_tensors
        return upstream * gamma, (upstream * input).sum(0), upstream.sum(0)
