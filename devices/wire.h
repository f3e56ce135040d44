// What crosses between the tool and a worker. python/opsieve/worker/wire.py is the other side of
// it.
//
// The request holds where the description of its calls starts and how long that is, then the memory
// of each call, and then the description: 64-bit words, or for a Python worker a pickle. The reply
// is words: the number of calls answered so far, which is what blames a crash or a hang on the
// right one, and each answer.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/outcome.h"
#include "devices/shared_memory.h"

namespace opsieve {

// A call, and its memory within the request.
struct Request {
  Call call;
  std::span<std::byte> memory;
};

// Returns where the memory of each call lies.
std::vector<std::span<std::byte>> write_requests(std::span<const Staged> batch, bool for_python,
                                                 SharedMemory& into);

class RequestReader {
 public:
  explicit RequestReader(SharedMemory& from);
  // Reuses what `request` has allocated. False after the last.
  bool read(Request& request);

 private:
  std::span<std::byte> all_;
  std::vector<std::byte> description_;  // a copy, out of the reach of a kernel's stray write
  std::span<const std::byte> rest_;
};

class ReplyWriter {
 public:
  explicit ReplyWriter(SharedMemory& memory) : memory_(memory) { memory.map(); }

  void begin(Outcome::Status status, const std::string& message, size_t results);
  // Returns the room for its elements, good until the next call.
  std::byte* add_result(DType dtype, const Shape& shape, bool is_destination, bool aliases_input);
  void finish(const Coverage& coverage = {});

 private:
  std::byte* append(size_t size);
  void add_word(int64_t word);

  SharedMemory& memory_;
  size_t end_ = sizeof(int64_t);
};

// The count at the start of the reply.
int64_t replies_done(const SharedMemory& memory);
void reset_replies(SharedMemory& memory);

// Reads answers while the worker still writes later ones.
class ReplyReader {
 public:
  explicit ReplyReader(SharedMemory& from) : from_(from) {}
  // The next answer, without its `memory`. It must have been counted as done. Null if the worker
  // has damaged it. It lasts until the next call.
  Outcome* read();

 private:
  SharedMemory& from_;
  size_t at_ = sizeof(int64_t);
  Outcome outcome_;
};

}  // namespace opsieve
