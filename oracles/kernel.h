// A function that stands for an operator on a device, and the calls that it takes.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ops/operator.h"

namespace opsieve {

enum class Contiguous : uint8_t { NotNeeded, LastDimension, Whole };

bool has_layout(const Layout& tensor, Contiguous needed);

struct Kernel {
  // Why it does not take the call, or nothing.
  std::string refusal(const Case& c) const;
  // Gives the arguments that are fixed their values.
  void pin_args(Case& c) const;
  // The call as it receives it.
  Staged stage(const Case& c) const;
  // The same as Python: my_topk(a, k=1).
  std::string call_text(const Case& c) const;

  // A framework's own call, compiled or spelled as an expression, and no kernel of an author's.
  bool of_framework() const { return function.empty() || !expression.empty(); }

  // What it needs of a tensor of the call. Autograd chooses an incoming gradient's layout, but
  // another framework's arrays may have no strides.
  Contiguous layout_for(const Case& c, const Tensor& tensor) const;
  bool differentiates(const Case& c, size_t input) const;
  bool has(const Number& value, DType dtype) const;
  bool has(Form form) const { return std::ranges::count(forms, form) > 0; }
  bool has_rank(int rank) const { return ranks.empty() || std::ranges::count(ranks, rank) > 0; }
  bool has_format(int format) const {
    return format == kFormatUndefined || std::ranges::count(formats, format) > 0;
  }

  std::string op;
  std::string function;  // empty for PyTorch's own
  // For a framework other than PyTorch, the call in its terms, with {dim} for an argument, and the
  // Python that must run before it.
  std::string expression;
  std::string preamble;
  // The framework may mean something else by these calls, so only a crash or a hang fails.
  bool survival_only = false;

  // What its author says. docs/kernels.md gives the meanings.
  DTypes dtypes = all_dtypes();
  // Those of a later release than the first that it names, in `dtypes` or as a fixed argument. It
  // meets no other such dtype, whether of a scale or of a result.
  DTypes newer_dtypes = all_dtypes();
  Shape ranks;
  int64_t max_elements = INT64_MAX;
  Args fixed;  // None stands for the implied value of an argument that has one
  Shape formats;
  std::vector<Form> forms;
  Contiguous contiguous = Contiguous::NotNeeded;
  std::map<size_t, Contiguous> contiguous_slots;  // those for which it says otherwise
  Shape gradient_slots;                           // those that it has gradients for; empty for all
  Shape overwritten_slots;                        // it may leave anything in these
  bool overwrites_grad = false;
  bool broadcast = true;
  std::optional<bool> numbers;
  bool mixed_dtypes = true;
  bool empty = true;
  bool finite = false;
  bool subnormals = true;
  bool invalid = false;

  // What follows from its parameters.
  std::vector<std::optional<bool>> given;  // for each slot: always, never, or either
  Names keywords;                          // of the last operands, which go by name
  Names named;                             // the arguments that it always gets
  bool takes_any_arg = false;
  DTypes gradient_dtypes;      // in which its gradients are checked
  int64_t configurations = 1;  // of Triton's autotuner
  bool compiles = false;       // for each new signature
  bool native = false;         // a plug-in's, which is given its outputs
};

using Kernels = std::vector<Kernel>;

// The first that takes the call, or null.
const Kernel* kernel_for(const Kernels& kernels, const Case& c);
// As that kernel receives the call, or else as PyTorch does.
Staged stage(const Case& c, const Kernels& kernels);
std::string call_text(const Case& c, const Kernels& kernels);

}  // namespace opsieve
