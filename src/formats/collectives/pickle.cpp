// The opcodes and their names are those of Python's pickletools.

#include "formats/collectives/pickle.hpp"

#include <algorithm>
#include <array>

namespace gpusleuth {
namespace {

using Id = DataTree::Id;
using Kind = DataTree::Kind;

enum class Action : uint8_t {
  unknown,
  refuse,  // it would import or call
  skip,
  stop,
  mark,
  pop,
  duplicate,
  push_null,
  push_constant,  // the opcode's `count`
  push_unsigned,
  push_signed,
  push_text,
  make_list,
  make_map,
  extend_list,
  extend_map,
  remember,
  remember_next,
  recall,
};

// As an opcode's `count`: all items above the last MARK.
constexpr uint8_t kToMark = 255;

struct Opcode {
  uint8_t code = 0;
  const char* name = "";
  Action action = Action::unknown;
  uint8_t width = 0;       // of its argument, in bytes
  bool is_length = false;  // the argument counts the bytes that follow
  uint8_t count = 0;       // of the items that it removes from the stack
};

constexpr auto kOpcodes = std::to_array<Opcode>({
    {0x80, "PROTO", Action::skip, 1},
    {0x95, "FRAME", Action::skip, 8},
    {'.', "STOP", Action::stop},
    {'(', "MARK", Action::mark},
    {'0', "POP", Action::pop, 0, false, 1},
    {'1', "POP_MARK", Action::pop, 0, false, kToMark},
    {'2', "DUP", Action::duplicate},
    {'N', "NONE", Action::push_null},
    {'G', "BINFLOAT", Action::push_null, 8},
    {0x88, "NEWTRUE", Action::push_constant, 0, false, 1},
    {0x89, "NEWFALSE", Action::push_constant},
    {'K', "BININT1", Action::push_unsigned, 1},
    {'M', "BININT2", Action::push_unsigned, 2},
    {'J', "BININT", Action::push_signed, 4},
    {0x8a, "LONG1", Action::push_signed, 1, true},
    {0x8b, "LONG4", Action::push_signed, 4, true},
    {0x8c, "SHORT_BINUNICODE", Action::push_text, 1, true},
    {'X', "BINUNICODE", Action::push_text, 4, true},
    {0x8d, "BINUNICODE8", Action::push_text, 8, true},
    {'U', "SHORT_BINSTRING", Action::push_text, 1, true},
    {'T', "BINSTRING", Action::push_text, 4, true},
    {'C', "SHORT_BINBYTES", Action::push_text, 1, true},
    {'B', "BINBYTES", Action::push_text, 4, true},
    {0x8e, "BINBYTES8", Action::push_text, 8, true},
    {0x96, "BYTEARRAY8", Action::push_text, 8, true},
    {']', "EMPTY_LIST", Action::make_list},
    {')', "EMPTY_TUPLE", Action::make_list},
    {0x8f, "EMPTY_SET", Action::make_list},
    {0x85, "TUPLE1", Action::make_list, 0, false, 1},
    {0x86, "TUPLE2", Action::make_list, 0, false, 2},
    {0x87, "TUPLE3", Action::make_list, 0, false, 3},
    {'t', "TUPLE", Action::make_list, 0, false, kToMark},
    {'l', "LIST", Action::make_list, 0, false, kToMark},
    {0x91, "FROZENSET", Action::make_list, 0, false, kToMark},
    {'}', "EMPTY_DICT", Action::make_map},
    {'d', "DICT", Action::make_map, 0, false, kToMark},
    {'a', "APPEND", Action::extend_list, 0, false, 1},
    {'e', "APPENDS", Action::extend_list, 0, false, kToMark},
    {0x90, "ADDITEMS", Action::extend_list, 0, false, kToMark},
    {'s', "SETITEM", Action::extend_map, 0, false, 2},
    {'u', "SETITEMS", Action::extend_map, 0, false, kToMark},
    {'q', "BINPUT", Action::remember, 1},
    {'r', "LONG_BINPUT", Action::remember, 4},
    {0x94, "MEMOIZE", Action::remember_next},
    {'h', "BINGET", Action::recall, 1},
    {'j', "LONG_BINGET", Action::recall, 4},
    {'c', "GLOBAL", Action::refuse},
    {0x93, "STACK_GLOBAL", Action::refuse},
    {'R', "REDUCE", Action::refuse},
    {'b', "BUILD", Action::refuse},
    {'i', "INST", Action::refuse},
    {'o', "OBJ", Action::refuse},
    {0x81, "NEWOBJ", Action::refuse},
    {0x92, "NEWOBJ_EX", Action::refuse},
    {0x82, "EXT1", Action::refuse},
    {0x83, "EXT2", Action::refuse},
    {0x84, "EXT4", Action::refuse},
    {'P', "PERSID", Action::refuse},
    {'Q', "BINPERSID", Action::refuse},
});

constexpr std::array<Opcode, 256> kOpcodeOfByte = [] {
  std::array<Opcode, 256> table{};
  for (const Opcode& opcode : kOpcodes) {
    table.at(opcode.code) = opcode;
  }
  return table;
}();

// Reads an unsigned little-endian integer of at most 8 bytes.
uint64_t read_pickled_integer(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    value |= uint64_t{static_cast<uint8_t>(bytes[at])} << (8 * at);
  }
  return value;
}

// Runs the part of Python's pickle machine that builds plain data.
class PickleReader {
 public:
  explicit PickleReader(std::string_view bytes) : size_(bytes.size()), rest_(bytes) {}

  Result<DataTree> read() && {
    // These bound how far shared values may expand. In a real dump a repeated stack frame takes 2 bytes and about 10
    // steps.
    constexpr size_t kMostStepsPerByte = 32;
    constexpr size_t kFreeSteps = size_t{1} << 20U;
    for (std::string_view code; advance(1, code);) {
      const size_t place = size_ - rest_.size() - 1;
      const Opcode& opcode = kOpcodeOfByte[static_cast<uint8_t>(code[0])];
      if (opcode.action == Action::refuse) {
        return fail("the pickle would import or call code ({} at byte {}), which no real dump does; nothing was run",
                    opcode.name, place);
      }
      if (opcode.action == Action::stop && !stack_.empty()) {
        if (Status rooted = tree_.set_root(stack_.back(), kFreeSteps + (kMostStepsPerByte * size_)); !rooted) {
          return fail(rooted.error());
        }
        return std::move(tree_);
      }
      std::string_view argument;
      if (!advance(opcode.width, argument) ||
          (opcode.is_length && !advance(read_pickled_integer(argument), argument))) {
        break;
      }
      if (!apply(opcode, argument)) {
        return fail("the pickle is damaged at byte {}", place);
      }
      if (tree_.is_overfull() || stack_.size() + marks_.size() > DataTree::kMostValues) {
        return fail("the pickle has more than {} values", DataTree::kMostValues);
      }
    }
    return fail("the pickle is cut off after {} bytes", size_);
  }

 private:
  static constexpr Id kForgotten = UINT32_MAX;

  // These all return false if the pickle does not allow what they are to do.

  bool advance(uint64_t size, std::string_view& passed) {
    if (size > rest_.size()) {
      return false;
    }
    passed = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  bool apply(const Opcode& opcode, std::string_view argument) {
    switch (opcode.action) {
      case Action::skip:
        return true;
      case Action::mark:
        marks_.push_back(stack_.size());
        return true;
      case Action::duplicate:
        return !stack_.empty() && push(stack_.back());
      case Action::push_null:
        return push(DataTree::kNull);
      case Action::push_constant:
        return push(tree_.add_integer(opcode.count));
      case Action::push_unsigned:
        return push(tree_.add_integer(static_cast<int64_t>(read_pickled_integer(argument))));
      case Action::push_signed:
        return push_signed(argument);
      case Action::push_text:
        return push(tree_.add_text(argument));
      case Action::pop:
      case Action::make_list:
      case Action::make_map:
      case Action::extend_list:
      case Action::extend_map:
        return move_items(opcode);
      case Action::remember:
        return remember(read_pickled_integer(argument));
      case Action::remember_next:
        return remember(memo_.size());
      case Action::recall:
        return recall(read_pickled_integer(argument));
      default:
        return false;
    }
  }

  bool push(Id value) {
    stack_.push_back(value);
    return true;
  }

  bool push_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) {
      return push(DataTree::kNull);
    }
    uint64_t value = read_pickled_integer(bytes);
    if (!bytes.empty() && bytes.size() < sizeof value && static_cast<int8_t>(bytes.back()) < 0) {
      value |= UINT64_MAX << (8 * bytes.size());
    }
    return push(tree_.add_integer(static_cast<int64_t>(value)));
  }

  // Moves items from the top of the stack into a container, or drops them.
  bool move_items(const Opcode& opcode) {
    size_t count = opcode.count;
    if (count == kToMark) {
      if (marks_.empty() || marks_.back() > stack_.size()) {
        return false;
      }
      count = stack_.size() - marks_.back();
      marks_.pop_back();
    }
    const bool is_map = opcode.action == Action::make_map || opcode.action == Action::extend_map;
    const Kind kind = is_map ? Kind::map : Kind::list;
    if (count > stack_.size() || (is_map && count % 2 != 0)) {
      return false;
    }
    const size_t start = stack_.size() - count;
    if (opcode.action == Action::make_list || opcode.action == Action::make_map) {
      const Id container = tree_.add_container(kind);
      tree_.append(container, std::span(stack_).subspan(start));
      stack_.resize(start);
      return push(container);
    }
    if (opcode.action != Action::pop) {
      if (start == 0 || tree_.kind_of(stack_[start - 1]) != kind) {
        return false;
      }
      tree_.append(stack_[start - 1], std::span(stack_).subspan(start));
    }
    stack_.resize(start);
    return true;
  }

  bool remember(uint64_t index) {
    if (stack_.empty() || index > std::min(size_, DataTree::kMostValues)) {
      return false;
    }
    memo_.resize(std::max(memo_.size(), index + 1), kForgotten);
    memo_[index] = stack_.back();
    return true;
  }

  bool recall(uint64_t index) { return index < memo_.size() && memo_[index] != kForgotten && push(memo_[index]); }

  size_t size_;
  std::string_view rest_;
  DataTree tree_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;  // places in `stack_`
  std::vector<Id> memo_;       // the values that later opcodes can refer to, by index
};

}  // namespace

bool starts_like_pickle(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

Result<DataTree> read_pickle(std::string_view bytes) {
  if (!starts_like_pickle(bytes)) {
    return fail("it is not a pickle of protocol 2 to 5");
  }
  return PickleReader(bytes).read();
}

}  // namespace gpusleuth
