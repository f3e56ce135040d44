// Several calls wired together. Every element of every leaf and result has a number, and an operand
// lists the numbers of its elements. So a view, a gather or a write through a view needs no node.
#pragma once

#include "core/case.h"

namespace opsieve {

// A leaf, or one result of a node. Its elements are numbered from `first`, in row-major order.
struct Value {
  DType dtype = DType::Float32;
  Shape shape;
  int64_t first = 0;
};

// A tensor made of elements of values. Its dtype holds them all.
struct Wire {
  DType dtype = DType::Float32;
  Shape shape;
  std::vector<int64_t> elements;  // row-major
};

// A tensor that is known exactly.
struct Leaf : Value {
  Packed values;
  std::string input;  // the name of the user's input that it comes from; empty for a constant
};

struct Node {
  Case call;                     // its tensors give only dtypes and shapes
  std::map<size_t, Wire> wires;  // by input of the call
  std::vector<Value> results;
  bool is_backward = false;  // autograd made the call
};

struct Program {
  std::vector<Leaf> leaves;
  std::vector<Node> nodes;  // each reads only leaves and the results of earlier nodes
  std::vector<Wire> outputs;
};

}  // namespace opsieve
