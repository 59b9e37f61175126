#include "store/recording/packing.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace gpusleuth {
namespace {

bool is_negative(uint64_t value) { return value >> 63U != 0; }
uint64_t magnitude(uint64_t value) { return is_negative(value) ? -value : value; }

// Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small negative numbers need few bits too.
uint64_t zigzag(uint64_t value) { return (value << 1U) ^ -(value >> 63U); }
uint64_t unzigzag(uint64_t value) { return (value >> 1U) ^ -(value & 1U); }

// Values as multiples of one step: above the lowest value, or away from the value before.
struct Residues {
  bool deltas;
  uint64_t base;
  uint64_t step = 0;
  std::vector<uint64_t> multiples;
  uint64_t bits = 0;  // in all multiples: a guess at what they cost

  Residues(std::span<const int64_t> values, bool as_deltas)
      : deltas(as_deltas), base(static_cast<uint64_t>(values.front())) {
    if (!deltas) {
      base = static_cast<uint64_t>(std::ranges::min(values));
    }
    multiples.reserve(values.size());
    uint64_t from = base;
    for (const int64_t value : values) {
      uint64_t distance = multiples.emplace_back(static_cast<uint64_t>(value) - from);
      if (deltas) {
        from += distance;
        distance = magnitude(distance);
      }
      if (step != 1) {  // it cannot get smaller, and gcd() is slow
        step = std::gcd(step, distance);
      }
    }
    step = std::max<uint64_t>(step, 1);
    for (uint64_t& multiple : multiples) {
      if (deltas) {
        const uint64_t steps = magnitude(multiple) / step;
        multiple = zigzag(is_negative(multiple) ? -steps : steps);
      } else {
        multiple /= step;
      }
      bits += static_cast<uint64_t>(std::bit_width(multiple));
    }
  }
};

}  // namespace

void Packer::number(uint64_t value) {
  for (; value >= 0x80; value >>= 7U) {
    bytes += static_cast<char>(value | 0x80U);
  }
  bytes += static_cast<char>(value);
}

void Packer::text(std::string_view value) {
  number(value.size());
  bytes += value;
}

void Packer::sequence(std::span<const int64_t> values) {
  const Residues levels(values, false);
  const Residues changes(values, true);
  const Residues& best = changes.bits < levels.bits ? changes : levels;
  const auto planes = static_cast<unsigned>(std::bit_width(std::ranges::max(best.multiples)) + 7) / 8;
  number(static_cast<uint64_t>(best.deltas));
  number(zigzag(best.base));
  number(best.step);
  number(planes);
  for (unsigned plane = 0; plane < planes; ++plane) {
    for (const uint64_t multiple : best.multiples) {
      bytes += static_cast<char>(multiple >> (8 * plane));
    }
    plane_ends.push_back(bytes.size());
  }
}

std::string_view Unpacker::read_bytes(size_t size) {
  is_valid_ = is_valid_ && size <= rest_.size();
  if (!is_valid_) {
    return {};
  }
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

uint64_t Unpacker::number(uint64_t most) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::string_view next = read_bytes(1);
    if (next.empty()) {
      return 0;
    }
    const uint64_t byte = static_cast<uint8_t>(next.front());
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) {
      is_valid_ = is_valid_ && value <= most;
      if (is_valid_) {
        return value;
      }
      return 0;
    }
  }
  is_valid_ = false;
  return 0;
}

std::string_view Unpacker::text() { return read_bytes(number()); }

void Unpacker::skip_sequence(size_t count) {
  number(1);
  number();
  number();
  read_bytes(number(8) * count);
}

std::vector<int64_t> Unpacker::sequence(size_t count) {
  const bool deltas = number(1) == 1;
  uint64_t from = unzigzag(number());
  const uint64_t step = number();
  const uint64_t planes = number(8);
  std::vector<int64_t> values(count);
  for (unsigned plane = 0; plane < planes; ++plane) {
    const std::string_view bytes = read_bytes(count);
    for (size_t i = 0; i < bytes.size(); ++i) {
      values[i] |= static_cast<int64_t>(uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * plane));
    }
  }
  for (int64_t& value : values) {
    const auto multiple = static_cast<uint64_t>(value);
    if (deltas) {
      from += unzigzag(multiple) * step;
      value = static_cast<int64_t>(from);
    } else {
      value = static_cast<int64_t>(from + (multiple * step));
    }
  }
  return values;
}

}  // namespace gpusleuth
