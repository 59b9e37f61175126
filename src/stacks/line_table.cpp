#include "stacks/line_table.hpp"

#include <algorithm>
#include <climits>

namespace gpusleuth::stacks {
namespace {

constexpr int64_t kNoLine = 0;

// Six bits a byte, the lowest first. The next bit says that more follow. The number's lowest bit is its sign.
int64_t signed_varint(std::string_view bytes) {
  uint64_t value = 0;
  unsigned shift = 0;
  for (const char next : bytes.substr(0, 6)) {
    const uint64_t byte = static_cast<uint8_t>(next);
    value |= (byte & 63U) << shift;
    shift += 6;
    if ((byte & 64U) == 0) {
      break;
    }
  }
  const auto size = static_cast<int64_t>(value / 2);
  if (value % 2 == 1) {
    return -size;
  }
  return size;
}

}  // namespace

LineTable::LineTable(std::string_view bytes, unsigned minor_version, int first_line) {
  if (minor_version <= 9) {
    decode_3_9(bytes, first_line);
  } else if (minor_version == 10) {
    decode_3_10(bytes, first_line);
  } else {
    decode_3_11(bytes, first_line);
  }
}

unsigned LineTable::line_at(uint64_t offset) const {
  const auto run = std::ranges::partition_point(runs_, [&](const Run& each) { return each.end <= offset; });
  if (run == runs_.end()) {
    return 0;
  }
  return run->line;
}

void LineTable::append(uint64_t length, int64_t line) {
  if (line < 0 || line > INT_MAX) {
    line = kNoLine;
  }
  const uint64_t start = runs_.empty() ? 0 : runs_.back().end;
  const auto end = static_cast<uint32_t>(std::min<uint64_t>(start + length, UINT32_MAX));
  if (!runs_.empty() && runs_.back().line == line) {
    runs_.back().end = end;
  } else if (length > 0) {
    runs_.push_back({end, static_cast<unsigned>(line)});
  }
}

// Pairs of a length and the change of the line after it. The last line holds to the end.
void LineTable::decode_3_9(std::string_view bytes, int64_t line) {
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    append(static_cast<uint8_t>(bytes[0]), line);
    line += static_cast<int8_t>(bytes[1]);
  }
  append(UINT32_MAX, line);
}

// Pairs of a length and the change of the line before it.
void LineTable::decode_3_10(std::string_view bytes, int64_t line) {
  constexpr int8_t kWithoutLine = -128;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto length = static_cast<uint8_t>(bytes[0]);
    const auto change = static_cast<int8_t>(bytes[1]);
    if (change == kWithoutLine) {
      append(length, kNoLine);
    } else {
      line += change;
      append(length, line);
    }
  }
}

// Only an entry's first byte has the top bit set. Its next four bits give the entry's form, and the last three the
// number of two-byte units less one. Most of the other bytes hold columns, which we pass over.
void LineTable::decode_3_11(std::string_view bytes, int64_t line) {
  constexpr unsigned kFirstOneLineForm = 10;  // 10, 11 and 12 add 0, 1 and 2 to the line; those below add nothing
  constexpr unsigned kFirstVarintForm = 13;
  constexpr unsigned kFormWithoutLine = 15;
  for (size_t at = 0; at < bytes.size(); ++at) {
    const unsigned byte = static_cast<uint8_t>(bytes[at]);
    if (byte < 128) {
      continue;
    }
    const unsigned form = (byte >> 3U) & 15U;
    const uint64_t length = uint64_t{2} * ((byte & 7U) + 1);
    if (form == kFormWithoutLine) {
      append(length, kNoLine);
      continue;
    }
    if (form >= kFirstVarintForm) {
      line += signed_varint(bytes.substr(at + 1));
    } else if (form >= kFirstOneLineForm) {
      line += form - kFirstOneLineForm;
    }
    append(length, line);
  }
}

}  // namespace gpusleuth::stacks
