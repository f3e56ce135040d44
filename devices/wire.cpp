#include "devices/wire.h"

#include <atomic>
#include <stdexcept>

#include "core/io/case_file.h"

namespace opsieve {
namespace {

constexpr size_t kWord = sizeof(int64_t);
// Of a result's elements. PyTorch stores a complex128 with an instruction that needs 16.
constexpr size_t kAlignment = 16;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

std::atomic_ref<int64_t> done_count(const SharedMemory& memory) {
  return std::atomic_ref(*reinterpret_cast<int64_t*>(memory.bytes().data()));
}

// Writer and Reader have one interface, so that `transfer` describes each type once for both.
class Writer {
 public:
  template <typename T>
  void word(const T& value) {
    words.push_back(static_cast<int64_t>(value));
  }
  void real(double value) { word(std::bit_cast<int64_t>(value)); }
  void text(const std::string& value) {
    word(value.size());
    const size_t at = words.size();
    words.resize(at + round_up(value.size(), kWord) / kWord);
    std::memcpy(words.data() + at, value.data(), value.size());
  }
  template <typename T>
  void length(const std::vector<T>& list) {
    word(list.size());
  }
  template <typename... Types>
  void alternative(const std::variant<Types...>& value) {
    word(value.index());
  }

  std::vector<int64_t> words;
};

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  const std::byte* take(uint64_t size) {
    if (size > bytes_.size()) throw std::out_of_range("the message is cut short");
    const std::byte* start = bytes_.data();
    bytes_ = bytes_.subspan(round_up(size, kWord));
    return start;
  }
  void align() { take(-reinterpret_cast<uintptr_t>(bytes_.data()) % kAlignment); }
  int64_t next() { return load_as<int64_t>(take(kWord)); }
  int64_t next_below(int64_t limit) {
    const int64_t value = next();
    if (value < 0 || value >= limit) throw std::out_of_range("a field is out of range");
    return value;
  }

  template <typename T>
  void word(T& value) {
    value = static_cast<T>(next());
  }
  void real(double& value) { value = std::bit_cast<double>(next()); }
  void text(std::string& value) {
    const auto size = static_cast<uint64_t>(next());
    value.assign(reinterpret_cast<const char*>(take(size)), size);
  }
  template <typename T>
  void length(std::vector<T>& list) {
    list.resize(next());
  }
  template <typename... Types>
  void alternative(std::variant<Types...>& value) {
    const std::array<std::variant<Types...>, sizeof...(Types)> blanks{Types{}...};
    value = blanks.at(next());
  }

 private:
  std::span<const std::byte> bytes_;
};

template <typename Stream, typename T>
void transfer(Stream& s, T& value) {
  using Plain = std::remove_const_t<T>;
  const auto fields = [&](auto&... each) { (transfer(s, each), ...); };
  if constexpr (std::is_integral_v<Plain> || std::is_enum_v<Plain>) {
    s.word(value);
  } else if constexpr (std::is_same_v<Plain, double>) {
    s.real(value);
  } else if constexpr (std::is_same_v<Plain, std::string>) {
    s.text(value);
  } else if constexpr (std::is_same_v<Plain, Number>) {
    fields(value.kind, value.integer, value.re, value.im);
  } else if constexpr (std::is_same_v<Plain, NamedArg>) {
    fields(value.name, value.value);
  } else if constexpr (std::is_same_v<Plain, Args>) {
    fields(value.items);
  } else if constexpr (std::is_same_v<Plain, Buffer>) {
    fields(value.begin, value.size);
  } else if constexpr (std::is_same_v<Plain, InputList>) {
    fields(value.first, value.count);
  } else if constexpr (std::is_same_v<Plain, Placed>) {
    fields(value.buffer, value.dtype, value.offset, value.format, value.host, value.sparse,
           value.shape, value.strides, value.names);
  } else if constexpr (std::is_same_v<Plain, Call>) {
    fields(value.op, value.callee, value.form, value.spelling, value.positional, value.args,
           value.options, value.buffers, value.inputs, value.out, value.lists, value.keywords,
           value.resizes, value.is_source, value.is_random, value.requires_grad,
           value.grad_outputs);
  } else if constexpr (requires { value.index(); }) {
    s.alternative(value);
    std::visit(fields, value);
  } else if constexpr (!std::is_same_v<Plain, None>) {
    s.length(value);
    for (auto& item : value) transfer(s, item);
  }
}

Result read_result(Reader& reader) {
  Result result;
  result.dtype = static_cast<DType>(reader.next_below(kDTypeInfo.size()));
  reader.word(result.is_destination);
  reader.word(result.aliases_input);
  result.shape.resize(reader.next_below(kMaxRank * 4L));
  Wide room = size_of(result.dtype);
  for (int64_t& size : result.shape)
    room *= std::max<int64_t>(size = reader.next_below(INT64_MAX), 1);
  if (room > 0x1p62) throw std::out_of_range("a result is too large");
  result.strides = contiguous_strides(result.shape);
  reader.align();
  result.data = reader.take(result.numel() * size_of(result.dtype));
  return result;
}

}  // namespace

std::vector<std::span<std::byte>> write_requests(std::span<const Staged> batch,
                                                 SharedMemory& into) {
  Writer writer;
  writer.words = {std::ssize(batch), 0};
  size_t total = 0;
  for (const Staged& staged : batch) {
    writer.word(total);
    writer.word(staged.memory().size());
    transfer(writer, staged.call);
    total += staged.memory().size();
  }
  size_t at = round_up(writer.words.size() * kWord, kGuardBytes);
  writer.words[1] = static_cast<int64_t>(at);
  const std::span<std::byte> bytes = into.map(at + total);
  std::memcpy(bytes.data(), writer.words.data(), writer.words.size() * kWord);

  std::vector<std::span<std::byte>> memories;
  for (const Staged& staged : batch) {
    memories.push_back(bytes.subspan(at, staged.memory().size()));
    std::memcpy(&bytes[at], staged.memory().data(), staged.memory().size());
    at += staged.memory().size();
  }
  return memories;
}

std::vector<int64_t> words_of(const Call& call) {
  Writer writer;
  transfer(writer, call);
  return writer.words;
}

std::vector<Request> read_requests(SharedMemory& from) {
  const std::span<std::byte> bytes = from.map();
  Reader reader(bytes);
  std::vector<Request> requests(reader.next());
  const int64_t start = reader.next();
  for (Request& request : requests) {
    const int64_t begin = reader.next();
    request.memory = bytes.subspan(start + begin, reader.next());
    transfer(reader, request.call);
  }
  return requests;
}

std::byte* ReplyWriter::append(size_t size) {
  const size_t at = end_;
  end_ += round_up(size, kWord);
  if (end_ > memory_.bytes().size()) memory_.map(end_);
  return memory_.bytes().data() + at;
}

void ReplyWriter::add_word(int64_t word) { std::memcpy(append(kWord), &word, kWord); }

void ReplyWriter::begin(Outcome::Status status, const std::string& message, size_t results) {
  add_word(static_cast<int64_t>(status));
  add_word(0);  // it did not fall back
  add_word(static_cast<int64_t>(results));
  add_word(std::ssize(message));
  std::memcpy(append(message.size()), message.data(), message.size());
}

std::byte* ReplyWriter::add_result(DType dtype, const Shape& shape, bool is_destination,
                                   bool aliases_input) {
  for (const int64_t word :
       {int64_t(dtype), int64_t{is_destination}, int64_t{aliases_input}, std::ssize(shape)}) {
    add_word(word);
  }
  for (const int64_t size : shape) add_word(size);
  append(-end_ % kAlignment);
  return append(numel(shape) * size_of(dtype));
}

void ReplyWriter::finish() { ++done_count(memory_); }

int64_t replies_done(const SharedMemory& memory) { return done_count(memory); }
void reset_replies(SharedMemory& memory) { done_count(memory) = 0; }

std::vector<Outcome> read_replies(SharedMemory& from, size_t count) {
  Reader reader(from.map().subspan(kWord));
  std::vector<Outcome> outcomes;
  outcomes.reserve(count);
  try {
    while (outcomes.size() < count) {
      Outcome outcome;
      outcome.status =
          static_cast<Outcome::Status>(reader.next_below(int64_t(Outcome::Status::Crashed)));
      reader.word(outcome.fell_back);
      const int64_t results = reader.next_below(INT64_MAX);
      reader.text(outcome.message);
      // One by one, so that a damaged count ends at the end of the message.
      while (std::ssize(outcome.results) < results) outcome.results.push_back(read_result(reader));
      outcomes.push_back(std::move(outcome));
    }
  } catch (const std::out_of_range&) {
    return outcomes;
  }
  return outcomes;
}

}  // namespace opsieve
