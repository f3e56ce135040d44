// Where the elements of a program come from, and which of its values a kernel may store in 16 bits.
// docs/references.md gives the reasons.
#pragma once

#include <optional>

#include "core/program.h"

namespace opsieve {

// What a kernel's author says that it stores in 16 bits, beyond what its reference does.
struct Stores {
  bool all = false;
  Names names;  // of the reference's operators and inputs
};

// Whether the operator only picks or compares its operands, so that it adds no rounding error.
bool only_selects(const std::string& op);

class Dataflow {
 public:
  struct Source {
    const Value* value = nullptr;
    const Leaf* leaf = nullptr;  // one of these two
    const Node* node = nullptr;
    const Node* last_reader = nullptr;  // null for a value that an output needs
    std::optional<DType> cast_to;       // the 16-bit dtype that the forward pass casts it to
    bool has_probabilities = false;     // softmax or its gradient, perhaps scaled or masked
    bool is_weighted_sum = false;       // a product of those and a matrix, perhaps scaled
    bool feeds_softmax_backward = false;

    const std::string& name() const { return leaf != nullptr ? leaf->input : node->call.op; }
  };

  // How often the elements of a value may have been rounded to a narrow dtype.
  struct Roundings {
    DType dtype = DType::Float32;
    int count = 0;
    bool beyond_reference = false;  // the reference itself does not make them all
  };

  // `half` is the 16-bit dtype of the kernel's data, if that has one.
  Dataflow(const Program& program, std::optional<DType> half, Stores stores);

  // In the order of their elements' numbers.
  const std::vector<Source>& sources() const { return sources_; }
  size_t source_of(int64_t element) const;

  Roundings before_node(const Source& source, const Node& reader, size_t input) const;
  // Without the rounding to the output's own dtype.
  Roundings before_output(const Source& source, DType output) const;

 private:
  // Calls `visit` with each Source of a wire, some of them more than once.
  void each_source(const Wire& wire, auto visit);
  void look_forward(const Node& node);
  void look_back(const Node& node);
  bool is_declared(const Source& source) const;

  std::optional<DType> half_;
  Stores stores_;
  std::vector<Source> sources_;
};

}  // namespace opsieve
