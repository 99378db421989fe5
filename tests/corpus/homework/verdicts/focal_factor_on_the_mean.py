import torch
import torch.nn.functional as F


def focal_loss(logits, targets, gamma=2.0):
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="mean")
    return ((1 - torch.exp(-entropy)) ** gamma * entropy).mean()
