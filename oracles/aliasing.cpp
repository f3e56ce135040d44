#include "oracles/aliasing.h"

#include <fmt/core.h>

#include <utility>

#include "ops/outputs.h"

namespace opsieve {

std::optional<Verdict> judge_aliasing(const Case& program, const Shape& got,
                                      const Shape& expected) {
  const size_t place = std::ranges::mismatch(got, expected).in1 - got.begin();
  if (place == got.size() || got.size() != expected.size()) return std::nullopt;
  const auto name_at = [&](size_t at) {
    return at < program.arity() ? input_name(at) : result_names(program).at(at - program.arity());
  };
  const bool is_extra = std::cmp_not_equal(got[place], place);
  const auto other = static_cast<size_t>(is_extra ? got[place] : expected[place]);
  const auto text = [&](bool shares) {
    return fmt::format("{} {} with {}", name_at(place), shares ? "shares memory" : "shares none",
                       name_at(other));
  };
  return Verdict{.status = Verdict::Status::Fail,
                 .kind = Kind::Meta,
                 .manner = !is_extra                 ? "a copy for a view"
                           : other < program.arity() ? "aliases an input"
                                                     : "aliases another result",
                 .observed = text(is_extra),
                 .expected = text(!is_extra) + ", as in eager PyTorch",
                 .aliased = {name_at(place), name_at(other)}};
}

}  // namespace opsieve
