// The dimensions of a user's own operator: formulas such as g*h, in variables with allowed lengths.
#pragma once

#include <string>
#include <vector>

#include "core/draw.h"
#include "core/text.h"

namespace opsieve {

// A formula in postfix order.
struct Dimension {
  struct Token {
    enum class Is : uint8_t { Number, Variable, Plus, Minus, Times, Floor, Ceiling } is;
    int64_t value = 0;  // or the place of the variable
  };

  // -1 if it is negative, too large or divided by zero.
  int64_t length(const Shape& variables) const;
  Shape variables() const;

  std::vector<Token> tokens;
};

// The lengths that a variable may have, in ascending order: a list, or else a range.
struct Variable {
  static constexpr int64_t kLongest = int64_t{1} << 40;

  int64_t count() const { return listed.empty() ? (high - low) / step + 1 : std::ssize(listed); }
  int64_t at(int64_t index) const { return listed.empty() ? low + index * step : listed[index]; }
  // The first for which `is_enough` holds, as it does for all later ones. Else the last.
  int64_t least_where(auto is_enough) const {
    int64_t first = 0;
    for (int64_t last = count() - 1; first < last;) {
      const int64_t middle = first + (last - first) / 2;
      is_enough(at(middle)) ? last = middle : first = middle + 1;
    }
    return at(first);
  }
  int64_t at_least(int64_t length) const {
    return least_where([=](int64_t own) { return own >= length; });
  }

  std::string name;
  Shape listed;
  int64_t low = 0;
  int64_t high = kLongest;
  int64_t step = 1;
};

// One length that another must not exceed, as the entries of a block table do the pages.
struct Need {
  Dimension lesser;
  Dimension greater;
};

struct Dimensions {
  // From words such as {"g", "h", "*"}. It adds the variables that are new.
  Dimension read(const Names& postfix);
  Variable& variable(const std::string& name);

  // The allowed values of the variables that give the loops these lengths, or else lengths near
  // them.
  Shape fit(const Shape& lengths) const;
  // Allowed values of about the size that these lengths suggest.
  Shape draw(Draw& draw, const Shape& lengths) const;
  // The values that make each variable short, but those that are listed long.
  Shape widest_listed() const;
  Shape lengths_of(const Shape& values) const;
  bool meets_needs(const Shape& values) const;

  std::vector<Variable> variables;
  std::vector<Dimension> loops;  // one for each letter of the operator's axes
  std::vector<Need> needs;
};

}  // namespace opsieve
