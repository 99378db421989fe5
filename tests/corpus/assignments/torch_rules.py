import torch
class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)
    @staticmethod
    def backward(ctx, g):
        x, = ctx.saved_tensors
        s = torch.sigmoid(x)
        return g * (s + x * s * (1 - s))
def focal_loss(logits, y, gamma=2.0):
    p = torch.sigmoid(logits); pt = p*y + (1-p)*(1-y)
    return -((1-pt)**gamma * torch.log(pt)).mean()
def bootstrap_loss(q, actions, rewards, next_q, discount=0.9):
    with torch.no_grad():
        goal = rewards + discount * next_q.max(1).values
    return ((q.gather(1, actions[:, None])[:, 0] - goal) ** 2).mean()
def tagging_loss(logits, target, ignore_index=-100):
    kept = target != ignore_index
    return -logits[kept].log_softmax(1).gather(1, target[kept][:, None]).mean()
if __name__ == "__main__":
    bootstrap_loss(torch.randn(6, 3), torch.arange(6) % 3, torch.randn(6), torch.randn(6, 3))
