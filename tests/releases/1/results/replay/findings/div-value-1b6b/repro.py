import torch

device = "cpu"  # PyTorch 2.14.1, Python 3.13.16, x86_64 AVX512
a = torch.tensor([560.0, 560.0], dtype=torch.bfloat16, device=device)
b = torch.tensor([3.0, 3.0], dtype=torch.bfloat16, device=device)
result = torch.div(a, b, rounding_mode="floor")
got = result[0].item()
assert got == 186.0, f"result[0] is {got}; right is 186.0 (seen: 187.0)"
