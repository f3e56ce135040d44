// Tensors in the chip's own memory.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/staging.h"

namespace opsieve::sim {

using Storage = std::vector<std::byte>;

struct DeviceTensor : Layout {
  // Kernels see the elements of a blocked tensor through `blocks`; its strides are row-major.
  std::optional<BlockedLayout> blocks;
  std::shared_ptr<Storage> storage;

  // Fresh memory is never clean: it, and the padding of a format, hold NaN.
  static DeviceTensor allocate(DType dtype, const Shape& shape, int format = kFormatUndefined);

  // Of the element `steps` from the first, by the strides.
  std::byte* address(int64_t steps) const {
    return storage->data() + kGuardBytes +
           (blocks ? blocks->offset(steps) : offset + steps) * size_of(dtype);
  }
  // The storage of a blocked tensor as a plain vector, padding included.
  DeviceTensor flat_storage() const;
  // Copies the elements to or from row-major host memory.
  void copy_to(std::byte* host) const;
  void copy_from(const std::byte* host) const;
};

// The tensors of one call: uploaded before it, and downloaded after it.
class Transfer {
 public:
  Transfer(const Call& call, std::span<std::byte> host);

  DeviceTensor upload(const Placed& tensor);
  void download();

 private:
  std::byte* host_of(int buffer) const { return &host_[call_.buffers[buffer].begin]; }

  const Call& call_;
  std::span<std::byte> host_;
  SmallVector<std::optional<DeviceTensor>> uploaded_;  // the first tensor of each buffer
};

}  // namespace opsieve::sim
