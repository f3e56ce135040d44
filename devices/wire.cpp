#include "devices/wire.h"

#include <atomic>
#include <stdexcept>
#include <utility>

#include "core/io/case_file.h"
#include "devices/pickle.h"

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
    *room(1) = static_cast<int64_t>(value);
  }
  void real(double value) { word(std::bit_cast<int64_t>(value)); }
  void text(const std::string& value) {
    word(value.size());
    std::memcpy(room(round_up(value.size(), kWord) / kWord), value.data(), value.size());
  }
  void length(const auto& list) { word(list.size()); }
  template <typename... Types>
  void alternative(const std::variant<Types...>& value) {
    word(value.index());
  }

  std::string bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), used_ * kWord};
  }

 private:
  [[gnu::always_inline]] int64_t* room(size_t count) {
    if (used_ + count > words_.size()) [[unlikely]]
      words_.resize(2 * (used_ + count));
    return words_.data() + std::exchange(used_, used_ + count);
  }

  std::vector<int64_t> words_;
  size_t used_ = 0;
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
  std::span<const std::byte> rest() const { return bytes_; }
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
  void length(auto& list) { list.resize(next()); }
  template <typename... Types>
  void alternative(std::variant<Types...>& value) {
    static const std::array<std::variant<Types...>, sizeof...(Types)> blanks{Types{}...};
    if (const size_t index = next(); index != value.index()) value = blanks.at(index);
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

void read_result(Reader& reader, Result& result) {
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
}

template <typename T>
void read_list(Reader& reader, std::vector<T>& list) {
  const int64_t count = reader.next_below(INT32_MAX);
  const std::byte* const first = reader.take(count * sizeof(T));
  list.resize(count);
  std::copy_n(first, count * sizeof(T), reinterpret_cast<std::byte*>(list.data()));
}

void read_outcome(Reader& reader, Outcome& outcome) {
  outcome.status =
      static_cast<Outcome::Status>(reader.next_below(int64_t(Outcome::Status::Crashed)));
  reader.word(outcome.fell_back);
  const size_t results = reader.next_below(INT64_MAX);
  reader.text(outcome.message);
  // One by one, so that a damaged count ends at the end of the message.
  for (size_t i = 0; i < results; ++i)
    read_result(reader,
                i < outcome.results.size() ? outcome.results[i] : outcome.results.emplace_back());
  outcome.results.resize(results);
  read_list(reader, outcome.coverage.edges);
  read_list(reader, outcome.coverage.comparisons);
}

std::string in_words(std::span<const Staged> batch, const std::vector<int64_t>& starts) {
  Writer writer;
  for (size_t i = 0; i < batch.size(); ++i) {
    writer.word(starts[i]);
    writer.word(batch[i].memory().size());
    transfer(writer, batch[i].call);
  }
  return writer.bytes();
}

}  // namespace

std::vector<std::span<std::byte>> write_requests(std::span<const Staged> batch, bool for_python,
                                                 SharedMemory& into) {
  std::vector<int64_t> starts{kGuardBytes};
  for (const Staged& staged : batch) starts.push_back(starts.back() + std::ssize(staged.memory()));
  const std::string description = for_python ? pickled(batch, starts) : in_words(batch, starts);
  const std::array<int64_t, 2> heading{starts.back(), std::ssize(description)};
  const std::span<std::byte> bytes = into.map(heading[0] + heading[1]);
  std::memcpy(bytes.data(), heading.data(), sizeof heading);
  std::memcpy(&bytes[heading[0]], description.data(), description.size());

  std::vector<std::span<std::byte>> memories;
  for (size_t i = 0; i < batch.size(); ++i) {
    memories.push_back(bytes.subspan(starts[i], batch[i].memory().size()));
    std::ranges::copy(batch[i].memory(), memories.back().begin());
  }
  return memories;
}

RequestReader::RequestReader(SharedMemory& from) : all_(from.map()) {
  const auto [start, size] = load_as<std::array<int64_t, 2>>(all_.data());
  description_.assign(all_.begin() + start, all_.begin() + start + size);
  rest_ = description_;
}

bool RequestReader::read(Request& request) {
  if (rest_.empty()) return false;
  Reader reader(rest_);
  const int64_t start = reader.next();
  request.memory = all_.subspan(start, reader.next());
  transfer(reader, request.call);
  rest_ = reader.rest();
  return true;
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

void ReplyWriter::finish(const Coverage& coverage) {
  const auto add_list = [&](const auto& list) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(list));
    add_word(std::ssize(list));
    std::ranges::copy(bytes, append(bytes.size()));
  };
  add_list(coverage.edges);
  add_list(coverage.comparisons);
  ++done_count(memory_);
}

int64_t replies_done(const SharedMemory& memory) { return done_count(memory); }
void reset_replies(SharedMemory& memory) { done_count(memory) = 0; }

Outcome* ReplyReader::read() {
  // The worker may have grown the memory since it was last mapped.
  for (const bool maps_again : {false, true}) try {
      const std::span<const std::byte> all = maps_again ? from_.map() : from_.bytes();
      Reader reader(all.subspan(at_));
      read_outcome(reader, outcome_);
      at_ = all.size() - reader.rest().size();
      return &outcome_;
    } catch (const std::out_of_range&) {
      continue;
    }
  return nullptr;
}

}  // namespace opsieve
