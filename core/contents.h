// The values of a tensor, in a form that stays small however large the tensor is.
#pragma once

#include <cstdint>
#include <map>
#include <variant>
#include <vector>

#include "core/number.h"
#include "core/shape.h"

namespace opsieve {

// Word number `counter` of the SplitMix64 sequence that starts from `seed`.
inline uint64_t random_word(uint64_t seed, uint64_t counter) {
  uint64_t z = seed + (counter + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// From 0 up to 1.
inline double random_fraction(uint64_t seed, uint64_t counter) {
  return static_cast<double>(static_cast<int64_t>(random_word(seed, counter) >> 11)) * 0x1p-53;
}

// A strided view of a flat sequence: the element at coordinates c is number start + c·strides.
struct Window {
  int64_t start = 0;
  Shape strides;
  bool operator==(const Window&) const = default;
};

// Uniform values, specified in docs/case-file.md.
struct Random {
  double low = 0;
  double high = 1;
  uint64_t seed = 0;
  Window window;
  double step = 0;     // unless it is 0, values are whole multiples of this
  double density = 1;  // the share of places that have such a value; the others are 0

  Number at(int64_t counter, DType dtype) const;
  // Before it is rounded to a float dtype, and whatever the density.
  double real_at(uint64_t counter) const {
    const double f = random_fraction(seed, counter);
    const double value = low * (1 - f) + high * f;
    return step == 0 ? value : std::clamp(std::floor(value / step + 0.5) * step, low, high);
  }
  bool operator==(const Random&) const = default;
};

inline Number Random::at(int64_t counter, DType dtype) const {
  if (density != 1 && random_fraction(~seed, counter) >= density) return cast(Number{}, dtype);
  const auto draw = [&](uint64_t position) { return round_to(real_at(position), dtype); };
  if (is_complex(dtype)) return Number::of_complex(draw(2 * counter), draw(2 * counter + 1));
  if (!is_integral(dtype)) return Number::of_float(draw(counter));
  const double whole = low + std::floor(random_fraction(seed, counter) * (high - low + 1));
  return cast(Number::of_float(std::min(whole, high)), dtype);
}

// No values of its own: the tensor shows what another wrote to their storage, or poison.
struct Unset {
  bool operator==(const Unset&) const = default;
};

// The generators describe the contents of a larger tensor (random, fill and set), and do not list
// them.
inline constexpr int64_t kMostListed = 1024;

using Values = std::vector<Number>;

// A list of values in the bytes of their dtype, since a Number takes 32 bytes. Only the long lists
// of a case file are kept this way.
struct Packed {
  Packed(DType type, int64_t count) : dtype(type), bytes(count * size_of(type)) {}

  int64_t size() const { return std::ssize(bytes) / size_of(dtype); }
  Number at(int64_t index) const { return load(dtype, &bytes[index * size_of(dtype)]); }
  void put(int64_t index, const Number& value) {
    store(value, dtype, &bytes[index * size_of(dtype)]);
  }
  Values values() const;

  bool operator==(const Packed&) const = default;

  DType dtype;
  std::vector<std::byte> bytes;
};

// Always in logical row-major order, and already cast to the tensor's dtype.
struct Contents {
  std::variant<Unset, Values, Number, Random, Packed> base;  // a Number fills the tensor
  std::map<int64_t, Number> set;  // single elements, over a fill or random base

  bool is_list() const {
    return std::holds_alternative<Values>(base) || std::holds_alternative<Packed>(base);
  }
  Number at(int64_t index, const Shape& shape, DType dtype) const;
  Values values(const Shape& shape, DType dtype) const;
  // The contents of a strided view of these: `from` is the shape of these, and `to` that of the
  // view. It serves for slices, broadcasts and reshapes that add or drop a dimension of 1.
  Contents through(const Window& window, const Shape& from, const Shape& to) const;

  // Calls `edit` on each number that is written out; random values are not among them.
  template <typename Self, typename Edit>
  static void each_number(Self& contents, Edit edit) {
    if (const auto* packed = std::get_if<Packed>(&contents.base)) {
      if constexpr (std::is_const_v<Self>) {
        for (int64_t i = 0, count = packed->size(); i < count; ++i) edit(packed->at(i));
      } else {
        contents.base = packed->values();  // an edit may leave the dtype
      }
    }
    if (auto* list = std::get_if<Values>(&contents.base)) {
      for (auto& value : *list) edit(value);
    }
    if (auto* fill = std::get_if<Number>(&contents.base)) edit(*fill);
    for (auto& [index, value] : contents.set) edit(value);
  }

  bool operator==(const Contents&) const = default;
};

}  // namespace opsieve
