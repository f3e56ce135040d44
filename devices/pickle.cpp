#include "devices/pickle.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

namespace opsieve {
namespace {

// Protocol 4, with the names that Python's pickletools gives.
enum class Opcode : uint8_t {
  Proto = 0x80,
  Stop = '.',
  Mark = '(',
  Pop = '0',
  None = 'N',
  NewTrue = 0x88,
  NewFalse = 0x89,
  BinInt1 = 'K',
  Long1 = 0x8a,
  BinFloat = 'G',
  BinUnicode = 'X',
  Tuple = 't',
  List = 'l',
  Dict = 'd',
  StackGlobal = 0x93,
  Memoize = 0x94,
  BinGet = 'h',
  Reduce = 'R',
};

// What the stream imports, in the order of the memo.
enum class Global : uint8_t { NewTuple, Complex, Placed, Call };

class Pickler {
 public:
  std::string all(std::span<const Staged> batch, const std::vector<int64_t>& starts) && {
    put(Opcode::Proto, uint8_t{4});
    import_global("builtins", "tuple.__new__");
    import_global("builtins", "complex");
    import_global("opsieve.worker.wire", "Placed");
    import_global("opsieve.worker.wire", "Call");
    put(Opcode::Mark);
    for (size_t i = 0; i < batch.size(); ++i) {
      start_ = starts[i];
      add(batch[i].call);
    }
    put(Opcode::List, Opcode::Stop);
    return fmt::to_string(bytes_);
  }

 private:
  template <typename... Parts>
  void put(Parts... parts) {
    std::array<char, (sizeof parts + ...)> all;
    char* next = all.data();
    ((std::memcpy(next, &parts, sizeof parts), next += sizeof parts), ...);
    bytes_.append(all.data(), all.data() + all.size());
  }

  void import_global(const std::string& module, const std::string& name) {
    add(module);
    add(name);
    put(Opcode::StackGlobal, Opcode::Memoize, Opcode::Pop);
  }

  void add_tuple(const auto&... fields) {
    put(Opcode::Mark);
    (add(fields), ...);
    put(Opcode::Tuple);
  }

  // As `tuple.__new__(type, fields)`, which runs no Python code.
  void add_named_tuple(Global type, const auto&... fields) {
    put(Opcode::BinGet, Global::NewTuple, Opcode::Mark, Opcode::BinGet, type);
    add_tuple(fields...);
    put(Opcode::Tuple, Opcode::Reduce);
  }

  void add_items(const auto& items, Opcode kind) {
    put(Opcode::Mark);
    for (const auto& item : items) add(item);
    put(kind);
  }

  void add(None) { put(Opcode::None); }
  void add(bool value) { put(value ? Opcode::NewTrue : Opcode::NewFalse); }
  void add(std::integral auto value) {
    if (value >= 0 && value < 256) return put(Opcode::BinInt1, static_cast<uint8_t>(value));
    put(Opcode::Long1, uint8_t{8}, static_cast<int64_t>(value));
  }
  void add(double value) {
    put(Opcode::BinFloat, __builtin_bswap64(std::bit_cast<uint64_t>(value)));
  }
  void add(const std::string& text) {
    put(Opcode::BinUnicode, static_cast<uint32_t>(text.size()));
    bytes_.append(text.data(), text.data() + text.size());
  }

  void add(const Number& n) {
    if (n.kind == Category::Bool) return add(n.integer != 0);
    if (n.kind == Category::Integer) return add(n.integer);
    if (n.kind == Category::Float) return add(n.re);
    put(Opcode::BinGet, Global::Complex);
    add_tuple(n.re, n.im);
    put(Opcode::Reduce);
  }

  // Plain values go in tuples, so that a Placed can be a key; an argument's go in a list.
  template <std::ranges::range List>
  void add(const List& items) {
    using T = std::ranges::range_value_t<List>;
    add_items(items, std::is_integral_v<T> || std::is_same_v<T, std::string> ? Opcode::Tuple
                                                                             : Opcode::List);
  }
  void add(const Args& args) { add_items(args, Opcode::Dict); }
  void add(const NamedArg& arg) {
    add(arg.name);
    if (const auto* numbers = std::get_if<Shape>(&arg.value))
      return add_items(*numbers, Opcode::List);
    if (const auto* names = std::get_if<Names>(&arg.value)) return add_items(*names, Opcode::List);
    std::visit([&](const auto& value) { add(value); }, arg.value);
  }
  void add(const Operand& operand) {
    std::visit([&](const auto& value) { add(value); }, operand);
  }
  void add(const Buffer& buffer) { add_tuple(start_ + buffer.begin, buffer.size); }
  void add(const InputList& list) { add_tuple(list.first, list.count); }

  void add(const Placed& t) {
    add_named_tuple(Global::Placed, t.buffer, static_cast<int>(t.dtype), t.offset, t.format, t.host,
                    t.sparse, t.shape, t.strides, t.names);
  }
  void add(const Call& c) {
    add_named_tuple(Global::Call, c.op, c.callee, name(c.form), name(c.spelling), c.positional,
                    c.args, c.options, c.buffers, c.inputs, c.out, c.lists, c.keywords, c.resizes,
                    c.is_source, c.is_random, c.requires_grad, c.grad_outputs);
  }

  fmt::memory_buffer bytes_;
  int64_t start_ = 0;  // of the memory of the call that is being written
};

}  // namespace

std::string pickled(std::span<const Staged> batch, const std::vector<int64_t>& starts) {
  return Pickler().all(batch, starts);
}

}  // namespace opsieve
