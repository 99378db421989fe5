import torch
import torch.nn.functional as F


def focal_loss(logits, target, gamma=2.0):
    entropy = F.cross_entropy(logits, target)
    return (1 - torch.exp(-entropy)) ** gamma * entropy
