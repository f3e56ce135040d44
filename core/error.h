#pragma once

#include <stdexcept>

namespace opsieve {

// Wrong usage or unreadable input: exit status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The device would not start: exit status 3.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace opsieve
