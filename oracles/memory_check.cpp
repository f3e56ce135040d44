#include "oracles/memory_check.h"

#include <fmt/core.h>

#include <algorithm>

#include "ops/outputs.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// The first byte of [begin, end) that differs, or `end`.
int64_t first_change(const std::byte* before, const std::byte* after, int64_t begin, int64_t end) {
  if (std::memcmp(before + begin, after + begin, end - begin) == 0) return end;
  return std::mismatch(before + begin, before + end, after + begin).first - before;
}

// Marks the elements of a storage that these views cover.
std::vector<bool> covered_by(const SmallVector<const Placed*>& views, int64_t elements) {
  std::vector<bool> covered(elements);
  for (const Placed* view : views) {
    Cursor cursor(view->shape, view->strides);
    for (int64_t i = view->numel(); i > 0; --i, cursor.next())
      covered[view->offset + cursor.offset()] = true;
  }
  return covered;
}

// The first changed byte of a buffer and its guards outside `written`, counted from its start.
std::optional<int64_t> stray_write(const std::byte* before, const std::byte* after, int64_t size,
                                   const SmallVector<const Placed*>& written) {
  const int64_t end = size + kGuardBytes;
  int64_t at = first_change(before, after, -kGuardBytes, end);
  if (at < end && !written.empty()) {
    const int64_t width = size_of(written[0]->dtype);
    if (written.size() == 1 && written[0]->contiguous()) {
      const int64_t stop = written[0]->extent() * width;
      if (at >= written[0]->offset * width && at < stop)
        at = first_change(before, after, stop, end);
    } else {
      const std::vector<bool> covered = covered_by(written, size / width);
      while (at < end && (before[at] == after[at] || (at >= 0 && at < size && covered[at / width])))
        ++at;
    }
  }
  return at < end ? std::optional(at) : std::nullopt;
}

Damage describe(const Case& c, const Call& call, int buffer, int64_t byte) {
  std::string owner;
  int64_t width = 1;
  const int64_t size = call.buffers[buffer].size;
  for (size_t i = 0; i < call.out.size(); ++i) {
    if (call.out[i].buffer != buffer) continue;
    owner = out_name(c, i);
    width = size_of(call.out[i].dtype);
  }
  const bool shared_with_out = !owner.empty();
  const size_t inputs = call.inputs.size();
  for (size_t i = 0; i < inputs + call.grad_outputs.size(); ++i) {
    const auto* input =
        std::get_if<Placed>(i < inputs ? &call.inputs[i] : &call.grad_outputs[i - inputs]);
    if (input == nullptr || input->buffer != buffer) continue;
    owner = i < inputs ? input_name(i) : incoming_name(c, i - inputs);
    width = size_of(input->dtype);
    if (byte >= 0 && byte < size && covered_by({input}, size / width)[byte / width]) {
      return {!shared_with_out,
              fmt::format("{} changed, at place {} of its storage", owner, byte / width)};
    }
  }
  const int64_t place = byte >= 0 ? byte / width : (byte - width + 1) / width;
  return {false, fmt::format("it wrote to place {} of the storage of {}, where no element is",
                             place, owner)};
}

}  // namespace

std::optional<Damage> find_damage(const Context& context, std::span<const std::byte> after,
                                  bool raised) {
  const Staged& before = context.staged;
  if (after.data() == before.memory().data()) return std::nullopt;
  const Call& call = before.call;
  const ResultTypes& results = context.plan.results;
  SmallVector<const Placed*> destinations;
  for (size_t i = 0; call.form == Form::InPlace && i < context.c.list_length(0); ++i)
    destinations.push_back(std::get_if<Placed>(&call.inputs[i]));
  for (const Placed& out : call.out) destinations.push_back(&out);
  for (const size_t i : updated_inputs(context.c, context.plan))
    destinations.push_back(std::get_if<Placed>(&call.inputs[i]));
  for (const Placed& scratch : before.scratch) destinations.push_back(&scratch);

  for (int buffer = 0; buffer < std::ssize(call.buffers); ++buffer) {
    SmallVector<const Placed*> written;
    bool free_to_rewrite = false;
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (destinations[i]->buffer != buffer) continue;
      written.push_back(destinations[i]);
      free_to_rewrite |=
          raised || (i < call.out.size() && results[i].shape != destinations[i]->shape);
    }
    if (free_to_rewrite) continue;
    const auto [begin, size] = call.buffers[buffer];
    if (const auto byte = stray_write(&before.memory()[begin], &after[begin], size, written)) {
      return describe(context.c, call, buffer, *byte);
    }
  }
  return std::nullopt;
}

}  // namespace opsieve
