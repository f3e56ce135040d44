"""Fine-tunes a small pretrained model for 20 steps, as a user of transformers would."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The kernel reads past the end of its last tile.",
    "Lunch is at noon.",
    "Strides are ignored when the input is transposed, so each row is wrong.",
    "It may rain.",
]

torch.manual_seed(1)
batch = AutoTokenizer.from_pretrained(NAME)(TEXTS, padding=True, return_tensors="pt")
model = AutoModelForSequenceClassification.from_pretrained(NAME).train()
optimizer = torch.optim.AdamW(model.parameters(), 5e-5)
for step in range(20):
    loss = model(**batch, labels=torch.tensor([1, 0, 1, 0])).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    print(step, loss.item())
