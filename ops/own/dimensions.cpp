#include "ops/own/dimensions.h"

#include <cctype>
#include <map>

#include "ops/geometry/lengths.h"

namespace opsieve {
namespace {

using Is = Dimension::Token::Is;

constexpr int64_t kUnknown = -1;

double combined(Is operation, double a, double b) {
  switch (operation) {
    case Is::Plus: return a + b;
    case Is::Minus: return a - b;
    case Is::Times: return a * b;
    case Is::Floor: return std::floor(a / b);
    default: return std::ceil(a / b);
  }
}

// Not limited to the lengths that a tensor can have.
double value_of_formula(const Dimension& dimension, const Shape& variables) {
  std::vector<double> stack;
  for (const auto [is, value] : dimension.tokens) {
    if (is == Is::Number || is == Is::Variable) {
      stack.push_back(static_cast<double>(is == Is::Number ? value : variables[value]));
      continue;
    }
    const double right = stack.back();
    stack.pop_back();
    stack.back() = combined(is, stack.back(), right);
  }
  return stack.back();
}

bool is_division(const Dimension::Token& token) { return token.is >= Is::Floor; }

// The value of one variable that makes a loop so long, or else the nearest that makes it longer.
int64_t solve_for(const Variable& variable, int64_t place, const Dimension& loop, int64_t length,
                  Shape values) {
  const auto excess = [&](int64_t value) {
    values[place] = value;
    return value_of_formula(loop, values) - static_cast<double>(length);
  };
  // A listed one may be a divisor, so that the loop gets shorter as it grows.
  for (const int64_t value : variable.listed) {
    if (excess(value) == 0) return value;
  }
  return variable.least_where([&](int64_t value) { return excess(value) >= 0; });
}

// Solves first the loops that leave one variable open. If none does, it tries values for one.
Shape fit_rest(const Dimensions& all, const Shape& lengths, Shape values) {
  constexpr int64_t kMostTried = 512;
  for (;;) {
    Shape open;
    size_t next = 0;
    for (size_t i = 0, least = SIZE_MAX; i < all.loops.size(); ++i) {
      Shape own = all.loops[i].variables();
      erase_if(own, [&](int64_t place) { return values[place] != kUnknown; });
      // A quotient says less about a variable than a product does.
      const size_t doubt = 4 * own.size() + (all.loops[i].tokens.size() > 1 ? 1 : 0) +
                           (std::ranges::any_of(all.loops[i].tokens, is_division) ? 1 : 0);
      if (!own.empty() && doubt < least) std::tie(open, next, least) = std::tuple(own, i, doubt);
    }
    if (open.empty()) break;
    const int64_t place =
        std::ranges::min(open, {}, [&](int64_t each) { return all.variables[each].count(); });
    const Variable& variable = all.variables[place];
    if (open.size() == 1) {
      values[place] = solve_for(variable, place, all.loops[next], lengths[next], values);
      continue;
    }
    const int64_t longest = std::max(std::ranges::max(lengths), variable.at_least(1));
    for (int64_t i = 0; i < std::min(variable.count(), kMostTried); ++i) {
      values[place] = variable.at(i);
      if (values[place] > longest) break;
      if (Shape tried = fit_rest(all, lengths, values); all.lengths_of(tried) == lengths)
        return tried;
    }
    values[place] = variable.at_least(1);
  }
  return values;
}

bool is_met(const Need& need, const Shape& values) {
  return value_of_formula(need.lesser, values) <= value_of_formula(need.greater, values);
}

// Lengthens the greater side of each need if it can, and else shortens the lesser.
Shape with_needs_met(const Dimensions& all, Shape values) {
  for (const Need& need : all.needs) {
    for (const int64_t place : need.greater.variables()) {
      if (is_met(need, values)) break;
      values[place] = all.variables[place].least_where([&](int64_t value) {
        Shape longer = values;
        longer[place] = value;
        return is_met(need, longer);
      });
    }
    for (const int64_t place : need.lesser.variables()) {
      const Variable& variable = all.variables[place];
      while (!is_met(need, values) && variable.at_least(values[place] / 2) < values[place] &&
             values[place] > 1)
        values[place] = variable.at_least(values[place] / 2);
    }
  }
  return values;
}

// A length for a variable that may be anything from a range.
int64_t draw_in(Draw& draw, const Variable& variable, int64_t suggested) {
  constexpr int64_t kMostCovered = 1 << 14;
  const int64_t first = std::max<int64_t>(variable.low, 1);
  if (suggested == 0) return variable.low;
  const bool anywhere = variable.count() <= kMostCovered && draw.percent(15);
  if (anywhere || first + suggested - 1 > variable.high)
    return variable.at_least(draw.percent(30) ? variable.high : draw_length(draw, variable.high));
  const int64_t more = variable.step > 1 && draw.percent(40) ? draw.between(1, 3) : 0;
  return variable.at_least(first + suggested - 1 + more * variable.step);
}

// The block of a variable that is divided by a constant, or 0.
int64_t block_of(const std::vector<Dimension>& loops, int64_t place) {
  for (const Dimension& loop : loops) {
    const auto& t = loop.tokens;
    for (size_t i = 0; i + 2 < t.size(); ++i) {
      if (t[i].is == Is::Variable && t[i].value == place && t[i + 1].is == Is::Number &&
          is_division(t[i + 2]))
        return t[i + 1].value;
    }
  }
  return 0;
}

}  // namespace

int64_t Dimension::length(const Shape& variables) const {
  const double value = value_of_formula(*this, variables);
  return value >= 0 && value <= Variable::kLongest ? static_cast<int64_t>(value) : -1;
}

Shape Dimension::variables() const {
  Shape places;
  for (const auto [is, value] : tokens) {
    if (is == Is::Variable && std::ranges::count(places, value) == 0) places.push_back(value);
  }
  return places;
}

Variable& Dimensions::variable(const std::string& name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found != variables.end() ? *found : variables.emplace_back(Variable{name});
}

Dimension Dimensions::read(const Names& postfix) {
  static const std::map<std::string, Is> kOperations{
      {"+", Is::Plus}, {"-", Is::Minus}, {"*", Is::Times}, {"//", Is::Floor}, {"/", Is::Ceiling}};
  Dimension dimension;
  for (const std::string& word : postfix) {
    if (kOperations.contains(word)) {
      dimension.tokens.push_back({kOperations.at(word)});
    } else if (std::isdigit(static_cast<unsigned char>(word[0])) != 0) {
      dimension.tokens.push_back({Is::Number, std::stoll(word)});
    } else {
      const Variable* named = &variable(word);
      dimension.tokens.push_back({Is::Variable, named - variables.data()});
    }
  }
  return dimension;
}

Shape Dimensions::fit(const Shape& lengths) const {
  return with_needs_met(*this, fit_rest(*this, lengths, Shape(variables.size(), kUnknown)));
}

Shape Dimensions::draw(Draw& draw, const Shape& lengths) const {
  Shape values;
  for (int64_t place = 0; const Variable& variable : variables) {
    // Its own loop, or else the first that it is part of.
    size_t own = SIZE_MAX;
    for (size_t i = 0, least = SIZE_MAX; i < loops.size(); ++i) {
      if (std::ranges::count(loops[i].variables(), place) > 0 && loops[i].tokens.size() < least)
        std::tie(own, least) = std::pair(i, loops[i].tokens.size());
    }
    int64_t suggested = own < loops.size() ? lengths[own] : 0;
    if (suggested > 0 && loops[own].tokens.size() > 1) {
      const Shape ones(variables.size(), 1);
      suggested = solve_for({.low = 1}, place, loops[own], suggested, ones) +
                  draw.weighted<int64_t>({{6, 0}, {3, 1}, {1, 2}});
    }
    if (const int64_t block = block_of(loops, place); block > 1 && draw.percent(40))
      suggested = block * draw.pick({1, 1, 2, 3}) + draw.pick<int64_t>({0, 0, 1, -1, block / 2});
    values.push_back(variable.listed.empty() ? draw_in(draw, variable, suggested)
                                             : draw.pick(variable.listed));
    ++place;
  }
  return with_needs_met(*this, values);
}

Shape Dimensions::widest_listed() const {
  Shape values;
  for (const Variable& variable : variables)
    values.push_back(variable.listed.empty() ? variable.at_least(1) : variable.listed.back());
  return with_needs_met(*this, values);
}

Shape Dimensions::lengths_of(const Shape& values) const {
  Shape lengths;
  for (const Dimension& loop : loops) lengths.push_back(loop.length(values));
  return lengths;
}

bool Dimensions::meets_needs(const Shape& values) const {
  return std::ranges::all_of(needs, [&](const Need& need) { return is_met(need, values); });
}

}  // namespace opsieve
