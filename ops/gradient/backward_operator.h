// ATen's backward operators. Each is declared by the forward operator whose gradient rule judges
// it. Its operands are the forward operator's, then `grad_output`, then what the forward pass
// saved. Of a forward operand that ATen does not take, only the shape matters.
#pragma once

#include "ops/operator.h"
#include "ops/source.h"

namespace opsieve {

struct BackwardCall {
  std::string name;  // if it is not the forward operator's with "_backward"
  std::function<std::string(const Case&)> source;
  std::vector<AtenNames> aten;
  std::vector<size_t> gradients{0};    // the slots that it gives the gradients of
  bool masked = gradients.size() > 1;  // the argument `output_mask` chooses among them
  std::vector<Slot> saved;
  Names without;              // arguments of the forward operator that it lacks
  std::vector<Param> params;  // and its own
  // Whether its first operand is the forward pass's result, and the domain of that.
  std::function<bool(const Case&)> takes_result;
  std::optional<Domain> domain;
  // These come after the forward operator's. `refusal` says why the kernel does not take the call.
  void (*refit)(Case&) = nullptr;
  const char* (*refusal)(const Case&) = nullptr;
  int64_t largest = INT64_MAX;
};

Operator backward_of(const Operator& forward, const BackwardCall& call);

inline bool always(const Case& /*c*/) { return true; }
// For BackwardCall::saved. Its dtype may also be the working precision of the one given.
Slot saved_slot(const char* name, std::function<ResultType(const Case&)> type,
                std::optional<Domain> domain = {});

}  // namespace opsieve
