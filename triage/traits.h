// The classes of input that a case belongs to. Triggers are made of them, and reports count them.
#pragma once

#include <bitset>
#include <string>
#include <vector>

#include "ops/operator.h"

namespace opsieve {

// One value of one facet, such as "transposed" of "layout".
struct Trait {
  enum class Sort : uint8_t {
    Plain,    // what shrinking leads to
    Unusual,  // left in a minimal case only if the failure needs it
    Added,    // the same, but it is newer than stored triggers, which need not name it
    Dtype,
    Counted,  // for reports alone
  };

  std::string facet;
  std::string value;
  Sort sort = Sort::Unusual;
};

inline constexpr const char* kGradientFacet = "gradient";
inline constexpr const char* kStridesFacet = "strides";

// Bit i stands for trait i of one operator.
using TraitSet = std::bitset<128>;

class Traits {
 public:
  static const Traits& of(const Operator& op);
  static const Traits& of(std::string_view op) { return of(find_operator(op)); }

  const std::vector<Trait>& all() const { return traits_; }
  TraitSet in(const Case& c) const { return in(c, op_.plan(c)); }
  // `plan` is that of the forward call.
  TraitSet in(const Case& c, const Plan& plan) const;
  // With those that they stand in for: a subnormal is also tiny.
  TraitSet with_implied(TraitSet set) const;

  // With one of each group that a single defect tends to have in turn: huge stands for tiny.
  TraitSet coarse(TraitSet set) const;

  TraitSet of_sort(Trait::Sort sort) const { return by_sort_[static_cast<size_t>(sort)]; }
  TraitSet of_facet(std::string_view facet) const;
  // Those that a trigger can name, in order.
  const Names& facets() const { return facets_; }
  Names values(const TraitSet& set) const;

  struct Facts;

 private:
  using Test = std::function<bool(const Facts&)>;

  explicit Traits(const Operator& op);
  void add(const std::string& facet, const std::string& value, Test test,
           Trait::Sort sort = Trait::Sort::Unusual);
  // The trait that holds when no other of its facet does.
  void add_plain(const std::string& facet, const std::string& value);
  void add_gradients();
  void add_operands();
  void add_call();
  void add_layouts();
  void add_values();
  void add_param(const Param& param);
  void add_sizes();

  const Operator& op_;
  std::vector<Trait> traits_;
  std::vector<Test> tests_;
  std::array<TraitSet, 5> by_sort_;
  Names facets_;
  std::vector<std::pair<size_t, TraitSet>> plain_;  // each with the rest of its facet
  std::vector<std::pair<size_t, size_t>> implied_;
  std::vector<std::pair<size_t, size_t>> siblings_;
};

// Its name, except that "dtype" is taken.
std::string facet_of(const Param& param);

// Whether it is a gradient case, or a call of a backward operator.
inline bool is_backward(const Case& c) { return c.is_gradient() || c.op.ends_with("_backward"); }

// The dtype that the call is computed in; that of its first tensor if it is invalid.
DType dtype_of(const Case& c);

}  // namespace opsieve
