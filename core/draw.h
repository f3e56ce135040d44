// The source of every choice that a generator makes. Compilers differ in the order in which they
// evaluate operands and arguments, so an expression draws twice only inside braces.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <vector>

#include "core/contents.h"

namespace opsieve {

template <typename T>
struct Weighted {
  int weight;
  T value;
};

class Draw {
 public:
  // `size` is RapidCheck's, from 0 to 100: the smaller, the rarer large tensors are.
  explicit Draw(uint64_t seed, int size = 100) : size_(size), seed_(seed) {}

  // A stream of its own, so that the number of elements in a tensor changes no later choice.
  Draw bulk() { return Draw(bits()); }

  uint64_t bits() { return random_word(seed_, counter_++); }
  int size() const { return size_; }

  // Both ends included.
  int64_t between(int64_t low, int64_t high) {
    const uint64_t width = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) +
                                (width == 0 ? bits() : bits() % width));
  }
  double uniform(double low, double high) {
    return low + (high - low) * random_fraction(seed_, counter_++);
  }
  bool percent(double chance) { return uniform(0, 100) < chance; }
  double sign() { return percent(50) ? -1 : 1; }

  template <std::ranges::random_access_range Choices>
  std::ranges::range_value_t<Choices> pick(const Choices& choices) {
    return choices[bits() % choices.size()];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

  template <typename T>
  T weighted(std::initializer_list<Weighted<T>> choices) {
    int64_t total = 0;
    for (const Weighted<T>& choice : choices) total += choice.weight;
    int64_t left = between(0, total - 1);
    const auto* choice = choices.begin();
    while ((left -= choice->weight) >= 0) ++choice;
    return choice->value;
  }

  void shuffle(std::ranges::random_access_range auto& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[bits() % i]);
  }

 private:
  int size_;
  uint64_t seed_;
  uint64_t counter_ = 0;
};

}  // namespace opsieve
