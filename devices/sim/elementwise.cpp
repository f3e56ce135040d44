// mul and div: load a tile of each operand, run full vectors and then the tail, store the tile.
#include <algorithm>
#include <array>

#include "devices/sim/kernels.h"
#include "devices/sim/lanes.h"
#include "devices/sim/operands.h"

namespace opsieve::sim {
namespace {

Opcode opcode_of(const Call& call) {
  if (call.op == "mul") return Opcode::Mul;
  const auto* mode = call.args.get<std::string>("rounding_mode");
  if (mode == nullptr) return Opcode::Div;
  require(*mode == "trunc" || *mode == "floor", "rounding_mode must be None, 'trunc' or 'floor'");
  return *mode == "trunc" ? Opcode::Trunc : Opcode::Floor;
}

template <typename T>
class Kernel {
 public:
  Kernel(const Launch& launch, const Lane& lane) : launch_(launch), lane_(lane) {}

  void run(const DeviceTensor& a, const DeviceTensor& b, const DeviceTensor& out) {
    Cursor from_a = walk(a, out.shape);
    Cursor from_b = walk(b, out.shape);
    Cursor to = walk(out, out.shape);
    const bool races = has(Fault::MulRace) && lane_.dtype == DType::Float64 && !a.contiguous();
    for (int64_t left = out.numel(); left > 0; left -= kTile) {
      const int64_t count = std::min(left, kTile);
      load(a, from_a, count, a_);
      load(b, from_b, count, b_);
      std::fill_n(result_.begin(), count, T{});
      if (!races || random_word(launch_.chip.clock, left) % 3 != 0) compute(count);
      // An element that a sparse operand does not store is never computed.
      for (int64_t i = 0; (a.sparse || b.sparse) && i < count; ++i) {
        if ((a.sparse && unstored_a_[i]) || (b.sparse && unstored_b_[i])) result_[i] = T{};
      }
      for (int64_t i = 0; i < count; ++i, to.next()) {
        write(finish(result_[i]), out.dtype, out.address(to.offset()));
      }
    }
  }

 private:
  using Tile = std::array<T, kTile>;

  bool has(Fault fault) const { return lane_.opcode == Opcode::Mul && launch_.has(fault); }

  void load(const DeviceTensor& tensor, Cursor& cursor, int64_t count, Tile& tile) {
    auto& unstored = &tile == &a_ ? unstored_a_ : unstored_b_;
    for (int64_t i = 0; i < count; ++i, cursor.next()) {
      const std::byte* at = tensor.address(cursor.offset());
      tile[i] = flush(in_dtype(read<T>(tensor.dtype, at)));
      if (tensor.sparse) unstored[i] = read<std::complex<double>>(tensor.dtype, at) == 0.0;
    }
  }

  void compute(int64_t count) {
    const int64_t body = count - count % kLanes;
    for (int64_t vector = 0; vector < body; vector += kLanes) {
      for (int64_t i = vector; i < vector + kLanes; ++i) result_[i] = lane_(a_[i], b_[i]);
    }
    const int64_t end = count - (body > 0 && has(Fault::MulTail) ? 1 : 0);
    for (int64_t i = body; i < end; ++i) result_[i] = lane_(a_[i], b_[i]);
  }

  // Integers wrap to the common dtype on their way in and out.
  T in_dtype(T value) const {
    if constexpr (std::is_integral_v<T>) {
      std::array<std::byte, sizeof(T)> cell{};
      write(value, lane_.dtype, cell.data());
      return read<T>(lane_.dtype, cell.data());
    }
    return value;
  }

  T flush(T value) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (has(Fault::FlushSubnormals) && !std::isnormal(value) && std::isfinite(value))
        return value * 0;
    }
    return value;
  }

  T finish(T value) const {
    if constexpr (std::is_same_v<T, float>) value = stored_as(value, lane_.dtype);
    if constexpr (std::is_floating_point_v<T>) {
      if (has(Fault::Saturate) && !std::isfinite(value) && launch_.destinations.empty()) {
        return std::isnan(value)
                   ? 0
                   : static_cast<T>(std::copysign(float_limits(lane_.dtype).max, value));
      }
    }
    return flush(in_dtype(value));
  }

  const Launch& launch_;
  const Lane& lane_;
  Tile a_;
  Tile b_;
  Tile result_;
  std::bitset<kTile> unstored_a_;
  std::bitset<kTile> unstored_b_;
};

void run_kernel(const Launch& launch, const Lane& lane, DeviceTensor a, DeviceTensor b,
                DeviceTensor out) {
  // Tensors of one blocked layout line up in storage, so the kernel runs straight over it.
  const auto matches = [&](const DeviceTensor& t) {
    return t.format == out.format && t.shape == out.shape && size_of(t.dtype) == size_of(out.dtype);
  };
  if (out.blocks && matches(a) && matches(b)) {
    for (DeviceTensor* tensor : {&a, &b, &out}) *tensor = tensor->flat_storage();
  }
  if (is_integral(lane.dtype)) return Kernel<int64_t>(launch, lane).run(a, b, out);
  switch (lane.dtype) {
    case DType::Float64: return Kernel<double>(launch, lane).run(a, b, out);
    case DType::Complex64: return Kernel<std::complex<float>>(launch, lane).run(a, b, out);
    case DType::Complex128: return Kernel<std::complex<double>>(launch, lane).run(a, b, out);
    default: return Kernel<float>(launch, lane).run(a, b, out);
  }
}

void plant_mul_faults(const Launch& launch, const DeviceTensor& a, DeviceTensor& b,
                      DeviceTensor& out) {
  require(!a.host || !launch.has(Fault::MulHostFirst),
          "Expected all tensors to be on the same device");
  if (launch.has(Fault::MulOffset)) b.offset = 0;
  if (launch.has(Fault::MulOutDense) && launch.call.form == Form::Out &&
      span_of(out.shape, out.strides) > out.numel()) {
    out.strides = contiguous_strides(out.shape);
  }
  if (launch.has(Fault::MulAliasedOut) && launch.call.form == Form::Out)
    out.copy_from(Storage(out.numel() * size_of(out.dtype)).data());
  launch.chip.broken =
      launch.has(Fault::MulSticky) && launch.call.form == Form::InPlace && out.numel() == 0;
}

DType quotient_dtype(const Launch& launch, Opcode opcode, DType first, DType common) {
  const bool floats = category(first) == Category::Float && category(common) == Category::Float;
  if (launch.has(Fault::DivFirstDtype) && floats) return first;
  const bool as_float =
      (launch.has(Fault::DivComplexReal) && is_complex(common)) ||
      (launch.has(Fault::DivTruncFloat) && opcode == Opcode::Trunc && is_integral(common));
  return as_float ? DType::Float32 : common;
}

Argument divisor_of(const Launch& launch) {
  const auto* dividend = std::get_if<DeviceTensor>(launch.inputs.data());
  const auto* number = std::get_if<Number>(&launch.inputs[1]);
  const bool narrows = launch.has(Fault::DivScalarNarrowed) && dividend != nullptr &&
                       number != nullptr && number->is_integral() &&
                       category(dividend->dtype) == Category::Integer;
  return narrows ? Number::of_int(wrap_to(number->integer, dividend->dtype)) : launch.inputs[1];
}

// The quotient is stored in the dtype of `out`, and truncated there.
void truncate_after_cast(const Launch& launch, DType dtype, const DeviceTensor& a,
                         const DeviceTensor& b, const DeviceTensor& out) {
  run_kernel(launch, {Opcode::Div, dtype, launch.chip.faults}, a, b, out);
  run_kernel(launch, {Opcode::Trunc, out.dtype, launch.chip.faults}, out,
             as_tensor(Number::of_int(1), out.dtype, false), out);
}

}  // namespace

Tensors run_elementwise(const Launch& launch) {
  const Opcode opcode = opcode_of(launch.call);
  const bool is_mul = opcode == Opcode::Mul;
  Shape shape = common_shape(launch.inputs[0], launch.inputs[1]);
  DType dtype = common_dtype(launch.inputs[0], launch.inputs[1]);
  if (opcode == Opcode::Div && is_integral(dtype)) dtype = DType::Float32;
  require_support(opcode < Opcode::Trunc || (dtype != DType::Bool && !is_complex(dtype)),
                  "sim has no rounding division for bool or complex");

  for (const Argument& operand : launch.inputs) {
    const auto* number = std::get_if<Number>(&operand);
    require(is_mul || !is_integral(dtype) || number == nullptr ||
                wrap_to(number->integer, dtype) == number->integer,
            "a number cannot be converted to the dtype without overflow");
  }

  const bool round_scalars = is_mul && is_half(dtype) && launch.has(Fault::MulHalfScalar);
  const DeviceTensor a = as_tensor(launch.inputs[0], dtype, round_scalars);
  DeviceTensor b = as_tensor(is_mul ? launch.inputs[1] : divisor_of(launch), dtype, round_scalars);
  require_support(is_mul || (!a.sparse && !b.sparse), "sim has no sparse division");
  if (!is_mul && launch.has(Fault::DivFirstShape) && a.rank() > 0 && a.shape != shape) {
    shape = a.shape;
    b = as_tensor(Number::of_int(1), dtype, false);
  }
  const DeviceTensor result = launch.output(
      0, is_mul ? dtype : quotient_dtype(launch, opcode, a.dtype, dtype), shape, a.format);
  require(launch.destinations.empty() || category(result.dtype) >= category(dtype) ||
              (!is_mul && launch.has(Fault::DivUncheckedCast) && !is_complex(dtype)),
          "result type can't be cast to the desired output type");

  DeviceTensor written = result;
  if (is_mul) plant_mul_faults(launch, a, b, written);
  if (launch.has(Fault::DivCastFirst) && opcode == Opcode::Trunc &&
      category(dtype) == Category::Float && size_of(result.dtype) < size_of(dtype) &&
      category(result.dtype) == Category::Float) {
    truncate_after_cast(launch, dtype, a, b, written);
  } else {
    run_kernel(launch, {opcode, dtype, launch.chip.faults}, a, b, written);
  }
  return {result};
}

}  // namespace opsieve::sim
