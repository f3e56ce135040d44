"""Small real models to record: models.py transformer|convnet [inference]"""

import sys

import torch
from torch import nn


def transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    embedding, encoder, head = (
        nn.Embedding(100, 32),
        nn.TransformerEncoder(layer, 2),
        nn.Linear(32, 100),
    )
    encoder.train("inference" not in sys.argv)
    tokens = torch.randint(100, (2, 12))
    mask = nn.Transformer.generate_square_subsequent_mask(12)
    scores = head(encoder(embedding(tokens) * 32**0.5, mask))
    return nn.functional.cross_entropy(scores.flatten(0, 1), tokens.flatten())


def convnet():
    model = nn.Sequential(
        *(
            nn.Conv2d(3, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.ReLU(True),
            nn.MaxPool2d(2),
        ),
        *(
            nn.Conv2d(8, 16, 3, stride=2, groups=2, padding=1, padding_mode="reflect"),
            nn.SiLU(True),
        ),
        *(nn.AvgPool2d(2), nn.ReLU6(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)),
    )
    images = torch.rand(4, 3, 32, 32).contiguous(memory_format=torch.channels_last)
    return nn.functional.cross_entropy(model(images), torch.randint(10, (4,)))


torch.manual_seed(1)
with torch.inference_mode("inference" in sys.argv):
    print(globals()[sys.argv[1]]().item())
