#pragma once

// State as bytes: a version, the members that each type's serialize() lists, and a checksum. Integers and floats are
// as the machine has them, which is 64-bit and little-endian wherever we run.

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "base/error.hpp"

namespace gpusleuth::analysis {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == 8);

// The version of all that any serialize() lists. Flink's savepoints hold such states, so a change needs a new version
// and a way to load the old ones. tests/fixtures/stream has a state of each.
inline constexpr uint32_t kStateVersion = 4;

// A cereal archive that writes to a string. cereal's own archives go through an iostream for every number, which takes
// five times as long.
class StateWriter : public cereal::OutputArchive<StateWriter, cereal::AllowEmptyClassElision> {
 public:
  StateWriter() : OutputArchive(this) {}

  void put(const void* data, size_t size) {
    std::copy_n(static_cast<const char*>(data), size, room_for(size));
    used_ += size;
  }

  // Writes the first `kept` bytes of a number. It copies them all, since a size that is known at compile time is much
  // quicker.
  template <class T>
  void put_number(T number, size_t kept = sizeof(T)) {
    std::memcpy(room_for(sizeof number), &number, sizeof number);
    used_ += kept;
  }

  [[nodiscard]] std::string_view bytes() const { return {buffer_.data(), used_}; }

  uint32_t version = kStateVersion;

 private:
  char* room_for(size_t size) {
    if (buffer_.size() - used_ < size) {
      buffer_.resize(2 * (used_ + size));
    }
    return buffer_.data() + used_;
  }

  std::string buffer_;
  size_t used_ = 0;
};

// Reads what a StateWriter wrote. The bytes must outlive it. It throws cereal::Exception if they are damaged.
class StateReader : public cereal::InputArchive<StateReader, cereal::AllowEmptyClassElision> {
 public:
  explicit StateReader(std::string_view bytes) : InputArchive(this), rest(bytes) {}

  void get(void* data, size_t size) {
    expect(size <= rest.size());
    if (size > 0) {
      std::memcpy(data, rest.data(), size);
    }
    rest.remove_prefix(size);
  }

  static void expect(bool holds) {
    if (!holds) {
      throw cereal::Exception("damaged");
    }
  }

  uint32_t version = 0;  // of what is being read: a serialize() lists a later member under `if (archive.version >= N)`
  std::string_view rest;
};

// The first eight bytes, with zeros for those that are missing.
inline uint64_t first_word_of(std::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() >= sizeof word) {
    std::memcpy(&word, bytes.data(), sizeof word);
  } else if (!bytes.empty()) {
    std::memcpy(&word, bytes.data(), bytes.size());
  }
  return word;
}

// From version 3 on, a double is saved as a count and that many of its bytes, the highest first. The bytes left out are
// 0, as most are in a whole number.
inline void save_double(StateWriter& archive, double number) {
  const auto bits = std::bit_cast<uint64_t>(number);
  const auto count = static_cast<uint8_t>(sizeof bits - static_cast<size_t>(std::countr_zero(bits) / 8));
  archive.put_number(count);
  archive.put_number(__builtin_bswap64(bits), count);
}

inline double load_double(StateReader& archive) {
  uint8_t count = 0;
  archive.get(&count, 1);
  StateReader::expect(count <= sizeof(double) && count <= archive.rest.size());
  // The word may reach into what follows the number, so mask that off.
  uint64_t beyond = 0;
  if (count < sizeof(double)) {
    beyond = ~uint64_t{0} << (8U * count);
  }
  const uint64_t bits = __builtin_bswap64(first_word_of(archive.rest) & ~beyond);
  archive.rest.remove_prefix(count);
  return std::bit_cast<double>(bits);
}

template <class T>
  requires std::is_arithmetic_v<T>
void save(StateWriter& archive, const T& number) {
  if constexpr (std::same_as<T, double>) {
    save_double(archive, number);
  } else {
    archive.put_number(number);
  }
}

template <class T>
  requires std::is_arithmetic_v<T>
void load(StateReader& archive, T& number) {
  if constexpr (std::same_as<T, bool>) {
    uint8_t byte = 0;
    archive.get(&byte, 1);
    StateReader::expect(byte <= 1);
    number = byte == 1;
  } else if (std::same_as<T, double> && archive.version >= 3) {
    number = static_cast<T>(load_double(archive));
  } else {
    archive.get(&number, sizeof number);
  }
}

template <class T>
void save(StateWriter& archive, const cereal::BinaryData<T>& block) {
  archive.put(block.data, block.size);
}

template <class T>
void load(StateReader& archive, cereal::BinaryData<T>& block) {
  archive.get(block.data, block.size);
}

// From version 2 a count takes one byte, or this byte and then eight.
inline constexpr uint8_t kLongCount = 0xff;

template <class T>
void save(StateWriter& archive, const cereal::SizeTag<T>& count) {
  const auto short_count = static_cast<uint8_t>(std::min<uint64_t>(count.size, kLongCount));
  archive(short_count);
  if (short_count == kLongCount) {
    archive(count.size);
  }
}

template <class T>
void load(StateReader& archive, cereal::SizeTag<T>& count) {
  uint8_t short_count = kLongCount;
  if (archive.version >= 2) {
    archive(short_count);
  }
  count.size = short_count;
  if (short_count == kLongCount) {
    archive(count.size);
  }
  StateReader::expect(count.size <= archive.rest.size());
}

template <class Archive, class T>
  requires std::same_as<Archive, StateWriter> || std::same_as<Archive, StateReader>
void serialize(Archive& archive, cereal::NameValuePair<T>& named) {
  archive(named.value);
}

// FNV-1a's step over words of eight bytes, folded so that their high bits count too.
inline uint64_t checksum_of(std::string_view bytes) {
  uint64_t sum = 0xcbf29ce484222325;
  for (; !bytes.empty(); bytes.remove_prefix(std::min<size_t>(8, bytes.size()))) {
    sum = (sum ^ first_word_of(bytes)) * 0x100000001b3;
    sum ^= sum >> 32U;
  }
  return sum;
}

// Returns the parts as bytes, between kStateVersion and a checksum.
template <class... Parts>
std::string serialize_state(const Parts&... parts) {
  StateWriter archive;
  archive(kStateVersion, parts...);
  archive(checksum_of(archive.bytes()));
  return std::string(archive.bytes());
}

// Loads the parts from what serialize_state() returned, in this release or an earlier one. Fails for bytes that are
// damaged or from a newer release, and may then have changed the parts.
template <class... Parts>
Status deserialize_state(std::string_view bytes, Parts&&... parts) {
  try {
    uint64_t checksum = 0;
    StateReader::expect(bytes.size() > sizeof checksum);
    StateReader(bytes.substr(bytes.size() - sizeof checksum))(checksum);
    StateReader archive(bytes.substr(0, bytes.size() - sizeof checksum));
    const bool is_whole = checksum == checksum_of(archive.rest);
    archive(archive.version);
    StateReader::expect(is_whole);
    if (archive.version == 0 || archive.version > kStateVersion) {
      return fail("the saved state has version {}, and this release reads up to version {}", archive.version,
                  kStateVersion);
    }
    archive(parts...);
    StateReader::expect(archive.rest.empty());
    return {};
  } catch (const cereal::Exception& /*damage*/) {
    return fail("the saved state is damaged");
  } catch (const std::invalid_argument& /*of_a_bitset*/) {
    return fail("the saved state is damaged");
  }
}

}  // namespace gpusleuth::analysis

CEREAL_SETUP_ARCHIVE_TRAITS(gpusleuth::analysis::StateReader, gpusleuth::analysis::StateWriter)
