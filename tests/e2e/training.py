"""Trains four small models, in float32 and under bfloat16 autocast with foreach.

training.py [STEPS]
"""

import hashlib
import sys

import torch
import torch.nn.functional as F
from torch import nn


class Decoder(nn.Module):
    """As Llama: RMS norms, rotary positions, grouped queries and a gated MLP."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(20, 16)
        self.norm, self.gain = nn.RMSNorm(16), nn.Parameter(torch.ones(16))
        self.qkv, self.mixed = nn.Linear(16, 32, bias=False), nn.Linear(16, 16, bias=False)
        self.up, self.down = nn.Linear(16, 48, bias=False), nn.Linear(24, 16, bias=False)

    @staticmethod
    def rotated(x):
        rates = 1.0 / 10000 ** (torch.arange(0, 4, 2).float() / 4)
        angles = torch.outer(torch.arange(x.shape[2]).float(), rates).repeat(1, 2)
        turned = torch.cat([-x[..., 2:], x[..., :2]], -1)
        return (x * angles.cos() + turned * angles.sin()).to(x.dtype)

    def forward(self):
        tokens = torch.randint(20, (2, 7))
        x = self.embedding(tokens[:, :-1])
        parts = self.qkv(self.norm(x)).split([16, 8, 8], -1)
        q, k, v = (part.view(2, 6, -1, 4).transpose(1, 2) for part in parts)
        heads = F.scaled_dot_product_attention(
            self.rotated(q), self.rotated(k), v, is_causal=True, enable_gqa=True
        )
        x = x + self.mixed(heads.transpose(1, 2).reshape(2, 6, 16))
        normed = self.gain * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        gate, up = self.up(normed).chunk(2, -1)
        scores = F.linear(x + self.down(F.silu(gate) * up), self.embedding.weight)
        targets = tokens[:, 1:].clone()
        targets[:, 0] = -100
        return F.cross_entropy(scores.flatten(0, 1), targets.flatten())


class ResNet(nn.Module):
    def __init__(self):
        super().__init__()

        def layer(*sizes):
            return nn.Sequential(nn.Conv2d(*sizes, bias=False), nn.BatchNorm2d(sizes[1]))

        self.stem = nn.Sequential(layer(3, 4, 7, 2, 3), nn.ReLU(True), nn.MaxPool2d(3, 2, 1))
        self.block = nn.Sequential(layer(4, 8, 3, 2, 1), nn.ReLU(True), layer(8, 8, 3, 1, 1))
        self.shortcut = layer(4, 8, 1, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))

    def forward(self):
        x = self.stem(torch.randn(2, 3, 16, 16).contiguous(memory_format=torch.channels_last))
        y = self.block(x)
        y += self.shortcut(x)
        return F.cross_entropy(self.head(y.relu_()), torch.randint(5, (2,)))


class ViT(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 16, 4, 4)
        self.token = nn.Parameter(torch.zeros(1, 1, 16))
        self.positions = nn.Parameter(torch.randn(1, 5, 16))
        self.layer = nn.TransformerEncoderLayer(
            16, 2, 32, activation="gelu", batch_first=True, norm_first=True
        )
        self.norm, self.head = nn.LayerNorm(16), nn.Linear(16, 5)

    def forward(self):
        x = self.patches(torch.randn(2, 3, 8, 8)).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(2, -1, -1), x], 1) + self.positions
        scores = self.head(self.norm(self.layer(x))[:, 0])
        return F.cross_entropy(scores, torch.randint(5, (2,)), label_smoothing=0.1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()

        def layer(inputs, outputs):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            return nn.Sequential(convolution, nn.GroupNorm(2, outputs), nn.SiLU())

        self.top, self.middle, self.bottom = layer(1, 4), layer(4, 4), layer(4, 8)
        self.up, self.joined = nn.ConvTranspose2d(8, 4, 2, 2), layer(8, 4)
        self.head = nn.Conv2d(8, 1, 1)

    def forward(self):
        top = self.top(torch.randn(2, 1, 8, 8))
        middle = self.middle(F.max_pool2d(top, 2))
        x = self.joined(torch.cat([self.up(self.bottom(F.avg_pool2d(middle, 2))), middle], 1))
        x = F.interpolate(x, scale_factor=2, mode="bilinear") + F.interpolate(x, scale_factor=2)
        scores, wanted = self.head(torch.cat([x, top], 1)), (torch.rand(2, 1, 8, 8) > 0.5).float()
        loss = F.binary_cross_entropy_with_logits(scores, wanted)
        return loss + F.mse_loss(scores.sigmoid(), wanted)


def structured_operands():
    """Random values would not do for these offsets, masks and targets."""
    table, rows = torch.randn(50, 6, requires_grad=True), torch.arange(50)
    edited = table.clone()
    edited[rows % 3 == 0] = table[:17]
    bags = F.embedding_bag(rows, edited[:, torch.tensor([5, 0, 1])], torch.arange(0, 50, 5))
    F.cross_entropy(bags, torch.tensor([-100, 2] * 5)).backward()
    return [table[row] for row in range(50)]


def step(model, optimizer, mixed):
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        loss = model()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=mixed)
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)


def digest(model):
    """Of its weights and of the random state, bit for bit."""
    tensors = [*model.state_dict().values(), torch.get_rng_state()]
    return hashlib.sha256(repr([x.tolist() for x in tensors]).encode()).hexdigest()


OPTIMIZERS = {
    Decoder: (torch.optim.AdamW, {}),
    ResNet: (torch.optim.SGD, {"lr": 0.1, "momentum": 0.9, "weight_decay": 1e-4}),
    ViT: (torch.optim.AdamW, {}),
    UNet: (torch.optim.Adam, {"amsgrad": True}),
}

if __name__ == "__main__":
    torch.manual_seed(1)
    for kind, (method, settings) in OPTIMIZERS.items():
        for mixed in (False, True):
            model = kind()
            optimizer = method(model.parameters(), foreach=mixed, **settings)
            for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1):
                step(model, optimizer, mixed)
            print(kind.__name__, digest(model))
        method(model.parameters(), fused=True, **settings).step()
    structured_operands()
