// Shrink passes that ask for less: fewer gradients, and shorter lists.
#include "properties/edit/edits.h"
#include "properties/shrink/shrinker.h"

namespace opsieve {
namespace {

// A gradient that is wrong because the result is belongs with the finding of that call.
void fewer_gradients(Shrinker& s) {
  if (!s.current().is_gradient() || s.attempt(forward_call(s.current()))) return;
  const std::vector<size_t> wanted = s.current().requires_grad;
  const std::optional<WrongElement>& wrong = s.best().verdict.tally.first;
  if (wrong && wrong->output < std::ssize(wanted))
    s.attempt_edit([input = wanted[wrong->output]](Case& c) { c.requires_grad = {input}; });
  for (const size_t input : wanted)
    s.attempt_edit([&](Case& c) { std::erase(c.requires_grad, input); });
  for (size_t i = 0; i < s.current().grad_outputs.size(); ++i)
    s.attempt_edit([&](Case& c) { c.grad_outputs[i] = None{}; });
}

void fewer_masked_gradients(Shrinker& s) {
  if (s.current().args.find("output_mask") == nullptr) return;
  for (size_t i = list_of(s.current(), "output_mask").size(); i-- > 0;) {
    Shape mask = list_of(s.current(), "output_mask");
    mask[i] = 0;
    s.attempt_edit([&](Case& c) { c.args.set("output_mask", mask); });
  }
}

// Lists that go together lose the same stretch.
void shorter_lists(Shrinker& s) {
  const auto length = [&] { return s.current().lists.empty() ? 0 : s.current().lists[0].count; };
  for (size_t count = length() / 2; count > 0; count /= 2) {
    for (size_t start = 0; start + count <= length() && count < length() && !s.exhausted();) {
      const auto erase = [&](Case& c) {
        for (size_t list = c.lists.size(); list-- > 0;) {
          if (c.lists[list].count == length()) c.erase_inputs(c.lists[list].first + start, count);
        }
        refit_out(s.current(), c);
      };
      if (!s.attempt_edit(erase)) start += count;
    }
  }
}

}  // namespace

void shrink_outputs(Shrinker& s) {
  fewer_gradients(s);
  fewer_masked_gradients(s);
  shorter_lists(s);
}

}  // namespace opsieve
