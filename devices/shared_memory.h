#pragma once

#include <cstddef>
#include <span>

namespace opsieve {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  void reset(int fd = -1);

 private:
  int fd_;
};

// A memfd that two processes map and either may grow. It has no name, so it leaves nothing behind.
class SharedMemory {
 public:
  SharedMemory();
  // Takes over one that another process made.
  explicit SharedMemory(int fd) : fd_(fd) {}
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  int fd() const { return fd_.get(); }
  // As last mapped.
  std::span<std::byte> bytes() const { return mapping_; }
  // Maps all of it, grown to at least `size` bytes. Earlier spans may dangle.
  std::span<std::byte> map(size_t size = 0);
  // Gives back the pages that a large case touched.
  void trim();

 private:
  Descriptor fd_;
  std::span<std::byte> mapping_;
};

// Gives back the whole mebibytes within a stretch of shared memory. They then read as zeros.
void release_pages(std::span<std::byte> bytes);

}  // namespace opsieve
