#include "ops/resampling/upsampling.h"

#include <fmt/core.h>

#include "ops/operator.h"
#include "ops/source.h"

namespace opsieve {
namespace {

std::string upsampling_name(const std::string& mode, int dims) {
  return fmt::format(
      "{}{}d", mode == "nearest-exact" ? "_upsample_nearest_exact" : "upsample_" + mode, dims);
}

constexpr std::array<std::pair<const char*, int>, 10> kUpsamplings{{{"nearest", 1},
                                                                    {"nearest", 2},
                                                                    {"nearest", 3},
                                                                    {"nearest-exact", 1},
                                                                    {"nearest-exact", 2},
                                                                    {"nearest-exact", 3},
                                                                    {"linear", 1},
                                                                    {"bilinear", 2},
                                                                    {"bicubic", 2},
                                                                    {"trilinear", 3}}};

// The scale of each dimension, of those that were given one.
std::vector<double> take_scales(Case& c) {
  std::vector<double> scales;
  for (const char* name : {"scales", "scales_d", "scales_h", "scales_w"}) {
    if (c.args.get<Number>(name) != nullptr) scales.push_back(c.args.real(name, 0));
    c.args.erase(name);
  }
  if (const auto* listed = c.args.get<Names>("scale_factors")) {
    for (const std::string& text : *listed) scales.push_back(std::strtod(text.c_str(), nullptr));
  }
  c.args.erase("scale_factors");
  return scales;
}

}  // namespace

std::string upsampling_names(const std::string& ending) {
  Names names;
  for (const auto& [mode, dims] : kUpsamplings)
    names.push_back(upsampling_name(mode, dims) + ending);
  return join(names, " ");
}

bool from_upsampling(Case& c) {
  for (const auto& [mode, dims] : kUpsamplings) {
    if (c.op.starts_with(upsampling_name(mode, dims))) c.args.set("mode", mode);
  }
  if (const Tensor* grad = tensor_arg(c, "grad_output");
      grad != nullptr && c.args.get<Shape>("input_size") != nullptr)
    add_placeholder(c, "input", grad->dtype, *c.args.get<Shape>("input_size"));
  c.args.erase("input_size");
  rename_arg(c, "output_size", "size");
  const std::vector<double> scales = take_scales(c);
  const Tensor* input = tensor_arg(c, "input");
  if (scales.empty() || input == nullptr) return input != nullptr;
  if (std::ranges::count(scales, scales[0]) + 2 == input->rank()) {
    c.args.erase("size");
    c.args.set("scale_factor", Number::of_float(scales[0]));
    return true;
  }
  // Scales that differ are taken where the sizes say the same.
  if (std::ssize(scales) + 2 != input->rank()) return false;
  Shape size;
  for (const double scale : scales) {
    const double length = scale * static_cast<double>(input->shape[size.size() + 2]);
    if (length != std::floor(length) || !(length < 0x1p31)) return false;
    size.push_back(static_cast<int64_t>(length));
  }
  c.args.set("size", size);
  return true;
}

std::string upsampling_backward_source(const Case& c) {
  const auto& mode = std::get<std::string>(arg_of(c, "mode"));
  const int dims = c.tensor(0)->rank() - 2;
  const auto* const known = std::ranges::find_if(
      kUpsamplings, [&](const auto& each) { return each.first == mode && each.second == dims; });
  if (known == kUpsamplings.end()) return "None";
  std::string source = "torch.ops.aten." + upsampling_name(mode, dims) +
                       "_backward({grad_output}, {grad_output}.shape[2:], {input}.shape";
  if (!mode.starts_with("nearest"))
    source += c.args.flag("align_corners", false) ? ", True" : ", False";
  for (int d = 0; d < dims; ++d) source += ", {scale_factor}";
  return filled_in(source + ")", c);
}

}  // namespace opsieve
