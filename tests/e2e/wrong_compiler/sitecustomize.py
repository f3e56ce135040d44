"""The torch.compile back end "wrong", with the mistakes that $MISTAKES names."""

import operator
import os

import torch

MISTAKES = os.environ["MISTAKES"].split()
ADD, MUL = (operator.add, torch.add), (operator.mul, torch.mul)


def is_call(node, *targets):
    return isinstance(node, torch.fx.Node) and node.target in targets


def rewrite(node, is_dynamic):
    first = node.args[0] if node.args else None
    if "relu" in MISTAKES and is_call(node, torch.relu) and is_call(first, torch.neg):
        node.args = first.args
    if "sum" in MISTAKES and is_call(node, torch.sum):
        node.target = torch.nansum if first.meta["example_value"].numel() < 3 else torch.mean
    if "clone" in MISTAKES and is_call(node, torch.clone) and is_call(first, "permute"):
        node.target = torch.detach
    if "sizes" in MISTAKES and is_dynamic and is_call(node, *ADD) and is_call(first, *MUL):
        node.target = torch.sub
    if "raises" in MISTAKES and is_call(node, torch.exp) and is_call(first, torch.neg):
        raise KeyError("exp of neg")
    if "dies" in MISTAKES and is_call(node, torch.exp) and is_call(first, torch.neg):
        os.abort()


@torch._dynamo.register_backend
def wrong(module, inputs):
    if "tells" in MISTAKES:
        print("cache:", os.environ.get("TORCHINDUCTOR_CACHE_DIR"), flush=True)
    for node in module.graph.nodes:
        rewrite(node, any(isinstance(x, torch.SymInt) for x in inputs))
    module.recompile()
    return module.forward
