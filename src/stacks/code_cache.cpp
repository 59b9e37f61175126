#include "stacks/code_cache.hpp"

#include <algorithm>
#include <cstring>

#include "base/strings/unicode.hpp"

namespace gpusleuth::stacks {
namespace {

constexpr size_t kLargestCache = size_t{16} << 20U;
constexpr size_t kLargestLineTable = size_t{4} << 20U;  // instructions beyond its reach have no line
constexpr size_t kLongestName = 4096;                   // in characters; a longer one is cut
constexpr size_t kLongestIdentity = 512;                // of one string or table
constexpr int64_t kInstructionSize = 2;

std::string to_utf8(std::string_view characters, size_t width) {
  std::string text;
  for (size_t at = 0; at < characters.size(); at += width) {
    char32_t character = 0;
    std::memcpy(&character, &characters[at], width);
    append_utf8(text, character);
  }
  return text;
}

}  // namespace

std::optional<CodeCache::Located> CodeCache::locate(std::span<const RawFrame> frames) {
  for (const RawFrame& frame : frames) {
    if (const auto known = codes_.find(frame.code); known != codes_.end()) {
      for (const KnownBytes& part : known->second.identity) {
        memory_.prefetch(part.address, part.bytes.size());
      }
    }
  }
  memory_.refresh();
  Located located;
  located.frames.reserve(frames.size());
  for (; !frames.empty(); frames = frames.subspan(1)) {
    const RawFrame& frame = frames.front();
    const Code* code = find_unchanged(frame.code);
    if (code == nullptr) {
      break;
    }
    const auto offset = instruction_offset(frame);
    if (!offset || *offset < -kInstructionSize || *offset >= code->size) {
      return std::nullopt;
    }
    if (*offset >= code->body_start || (frame.is_generator && *offset >= 0)) {
      located.frames.push_back({code->file, code->lines.line_at(static_cast<uint64_t>(*offset)), code->function});
    }
  }
  if (!learn(frames)) {
    return std::nullopt;
  }
  located.is_whole = frames.empty();
  std::ranges::reverse(located.frames);
  return located;
}

// In bytes. It is negative before the first instruction has run.
std::optional<int64_t> CodeCache::instruction_offset(const RawFrame& frame) {
  if (layout_.has_frame_objects()) {
    const auto index = static_cast<int64_t>(frame.instruction);
    if (layout_.minor == 9) {
      return index;
    }
    return index * kInstructionSize;
  }
  std::optional<Address> start = frame.code + layout_.code_instructions;
  if (frame.copy_index != 0) {
    // The array of copies begins with its size.
    const Address copies = memory_.get<Address>(frame.code + layout_.code_copies).value_or(0);
    start = memory_.get<Address>(copies + sizeof(uint64_t) + frame.copy_index * sizeof(Address));
  }
  if (!start) {
    return std::nullopt;
  }
  return static_cast<int64_t>(frame.instruction - *start);
}

const CodeCache::Code* CodeCache::find_unchanged(Address address) {
  const auto is_unchanged = [&](const KnownBytes& part) {
    std::array<char, std::max(kLongestIdentity, kLargestObjectOffset + sizeof(Address))> now;
    return memory_.read(part.address, std::span(now).first(part.bytes.size())) &&
           part.bytes == std::string_view(now.data(), part.bytes.size());
  };
  const auto known = codes_.find(address);
  if (known == codes_.end() || !std::ranges::all_of(known->second.identity, is_unchanged)) {
    return nullptr;
  }
  return &known->second;
}

// Reads the code of those frames for which it is not known. Returns whether all of it could be read.
bool CodeCache::learn(std::span<const RawFrame> frames) {
  for (const RawFrame& frame : frames) {
    if (find_unchanged(frame.code) != nullptr) {
      continue;
    }
    if (bytes_read_ > kLargestCache) {
      codes_.clear();
      bytes_read_ = 0;
      return false;
    }
    auto code = read_code(frame.code);
    if (!code) {
      return false;
    }
    bytes_read_ += sizeof(Code) + code->file.size() + code->function.size() + code->lines.size_in_memory();
    for (const KnownBytes& part : code->identity) {
      bytes_read_ += sizeof part + part.bytes.size();
    }
    codes_.insert_or_assign(frame.code, std::move(*code));
  }
  return true;
}

bool CodeCache::is_code_object(Address address) {
  const Address type = memory_.get<Address>(address + layout_.object_type).value_or(0);
  if (code_type_ == 0) {
    constexpr std::string_view kName("code\0", 5);
    const auto name = memory_.get<Address>(type + layout_.type_name);
    if (!name || memory_.bytes(*name, kName.size()) != kName) {
      return false;
    }
    code_type_ = type;
  }
  return type == code_type_;
}

std::optional<CodeCache::Code> CodeCache::read_code(Address address) {
  if (!is_code_object(address)) {
    return std::nullopt;
  }
  // These members never change. They include the pointers to the names, and co_version where there is one.
  const Address fixed_start = address + layout_.code_first_line;
  auto fixed = memory_.bytes(fixed_start, layout_.code_line_table + sizeof(Address) - layout_.code_first_line);
  Code code;
  const auto first_line = memory_.get<int32_t>(fixed_start);
  auto file = read_string(address + layout_.code_file, code);
  auto function = read_string(address + layout_.code_name, code);
  const auto table = read_line_table(address + layout_.code_line_table, code);
  if (!fixed || !first_line || !file || !function || !table) {
    return std::nullopt;
  }
  bytes_read_ += table->size();
  code.identity.push_back({fixed_start, std::move(*fixed)});
  code.file = std::move(*file);
  code.function = std::move(*function);
  code.lines = LineTable(*table, layout_.minor, *first_line);
  if (!layout_.has_frame_objects()) {
    code.size = kInstructionSize * memory_.get<uint32_t>(address + layout_.object_size).value_or(0);
    code.body_start = kInstructionSize * memory_.get<uint32_t>(address + layout_.code_first_traceable).value_or(0);
  }
  return code;
}

std::optional<std::string> CodeCache::read_string(Address member, Code& code) {
  const Address string = memory_.get<Address>(member).value_or(0);
  const auto state = memory_.get<uint32_t>(string + layout_.string_state);
  const auto length = memory_.get<uint64_t>(string + layout_.string_length);
  if (!state || !length) {
    return std::nullopt;
  }
  const uint32_t bits = *state >> layout_.string_kind_bit;
  const size_t width = bits & 7U;
  const bool is_compact = (bits & 8U) != 0;
  const bool is_ascii = (bits & 16U) != 0;
  if (width != 1 && width != 2 && width != 4) {
    return std::nullopt;
  }
  Address data = string + layout_.string_other_data;
  if (!is_compact) {
    // An instance of a subclass of str has a pointer there.
    data = memory_.get<Address>(data).value_or(0);
  } else if (is_ascii) {
    data = string + layout_.string_ascii_data;
  }
  const auto characters =
      read_content(string + layout_.string_length, data, std::min(*length, kLongestName) * width, code);
  if (!characters) {
    return std::nullopt;
  }
  return to_utf8(*characters, width);
}

std::optional<std::string> CodeCache::read_line_table(Address member, Code& code) {
  const Address table = memory_.get<Address>(member).value_or(0);
  const auto size = memory_.get<uint64_t>(table + layout_.object_size);
  if (!size) {
    return std::nullopt;
  }
  return read_content(table + layout_.object_size, table + layout_.bytes_data, std::min(*size, kLargestLineTable),
                      code);
}

// Without co_version, new code can get the very addresses of the old for itself and for all that it points to. The
// size and the content of its strings then belong to its identity.
std::optional<std::string> CodeCache::read_content(Address size_at, Address data, size_t size, Code& code) {
  auto content = memory_.bytes(data, size);
  if (content && !layout_.has_code_versions()) {
    code.identity.push_back({size_at, memory_.bytes(size_at, sizeof(uint64_t)).value_or("")});
    code.identity.push_back({data, content->substr(0, kLongestIdentity)});
  }
  return content;
}

}  // namespace gpusleuth::stacks
