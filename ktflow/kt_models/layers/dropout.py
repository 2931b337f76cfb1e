import torch
from torch import Tensor, nn


class QuickDropout(nn.Dropout):
    """Dropout that takes eight draws from each random number. On a CPU, torch's own costs as much as an LSTM."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        words = torch.empty(-(-input.numel() // 8), dtype=torch.int64, device=input.device).random_(-(2**63), None)
        dropped = round(256 * self.p)
        kept = words.view(torch.uint8)[: input.numel()].view(input.shape).to(input.dtype).sub_(dropped - 1).clamp_(0, 1)
        return input * kept.mul_(256 / (256 - dropped))
