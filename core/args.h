// The arguments of a call that are not operands, and the options of a device.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/number.h"
#include "core/shape.h"
#include "core/text.h"

namespace opsieve {

using None = std::monostate;
using Arg = std::variant<None, Number, std::string, Shape, Names>;

// As Python writes it.
std::string to_text(const Arg& arg);

struct NamedArg {
  std::string name;
  Arg value;
  bool operator==(const NamedArg&) const = default;
};

// A map that keeps its order.
struct Args {
  std::vector<NamedArg> items;

  Args() = default;
  Args(std::initializer_list<NamedArg> args) : items(args) {}

  // Null when the argument is left out.
  const Arg* find(std::string_view name) const;
  // Null when it is left out or is of another type.
  template <typename T>
  const T* get(std::string_view name) const {
    return std::get_if<T>(find(name));
  }
  bool flag(std::string_view name, bool fallback) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  double real(std::string_view name, double fallback) const;

  void set(std::string_view name, Arg value);
  void erase(std::string_view name);

  auto begin() const { return items.begin(); }
  auto end() const { return items.end(); }
  size_t size() const { return items.size(); }
  bool empty() const { return items.empty(); }

  bool operator==(const Args&) const = default;
};

// The device option under which a write out of bounds ends the worker: see devices/guard_pages.h.
inline constexpr const char* kGuardPages = "guard_pages";

// The device option that asks a worker to say what its code or its compiler did.
inline constexpr const char* kSignals = "signals";

// Reads a device option, such as threads=2. Throws InputError for an unknown one or a bad value.
NamedArg parse_option(std::string_view name, std::string_view value);
// Whether it is one of those that only torch.compile has.
bool is_compiler_option(std::string_view name);

}  // namespace opsieve
