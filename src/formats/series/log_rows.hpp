#pragma once

// Helpers that the parsers of logs share, to turn rows into points.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth::series {

// For LogParser::check_size().
inline Status check_entity_count(size_t count) {
  constexpr size_t kMostEntities = 500'000;
  if (count <= kMostEntities) {
    return Status();
  }
  return fail("names more than {} GPUs, disks and hosts; split it by host", kMostEntities);
}

// A number and the text after it, which points into the parsed cell.
struct Quantity {
  double number = 0;
  std::string_view unit;
};

// Reads "92 %", "1,5M" or "34", with either decimal mark. Absent for a negative number, as no reading is negative.
inline std::optional<Quantity> parse_quantity(std::string_view text) {
  std::array<char, 32> digits;  // only what is written gets read
  size_t length = 0;
  for (const char c : text.substr(0, digits.size())) {
    if ((c < '0' || c > '9') && c != '.' && c != ',') {
      break;
    }
    digits[length++] = c == ',' ? '.' : c;
  }
  double number = 0;
  if (length == 0 || length == digits.size() ||
      std::from_chars(digits.data(), digits.data() + length, number).ptr != digits.data() + length) {
    return std::nullopt;
  }
  return Quantity{number, trim(text.substr(length))};
}

// Counts the characters after a number's decimal mark. A row that was cut off has fewer in its last cell than others.
inline size_t decimals_of(std::string_view number) {
  const size_t mark = number.find_first_of(".,");
  if (mark == std::string_view::npos) {
    return 0;
  }
  return number.size() - mark - 1;
}

// Keeps a log's entities, so that all points of one device share one object.
class Entities {
 public:
  // `make` returns the Entity, and is called only for a new key.
  template <class Make>
  EntityPointer find(std::string_view key, Make make) {
    if (const auto found = known_.find(key); found != known_.end()) {
      return found->second;
    }
    return known_.emplace(key, std::make_shared<const Entity>(make())).first->second;
  }

  EntityPointer find(EntityKind kind, std::string_view host, std::string_view name) {
    return find(std::string(host) + '\n' + std::string(name),
                [&] { return Entity{kind, std::string(host), std::string(name)}; });
  }

  [[nodiscard]] Status check_size() const { return check_entity_count(known_.size()); }

 private:
  std::map<std::string, EntityPointer, std::less<>> known_;
};

// Keeps GPUs apart that have the same index, as they do where the logs of several machines or containers are joined.
class GpuNames {
 public:
  // The first GPU to have that name on the host keeps it. Others go by their `id`, which is a UUID or a bus address.
  std::string name_for(const std::string& host, const std::string& name, const std::string& id) {
    if (id.empty()) {
      return name;
    }
    std::string& owner = owners_[{host, name}];
    if (owner.empty()) {
      owner = id;
    }
    // All ids of a kind are equally long, so one that differs in that is cut, or of the other kind.
    if (id == owner || id.size() != owner.size()) {
      return name;
    }
    return id;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::string> owners_;
};

// Gives all rows of one sample the same time: that of its first row, or the sample's number in a log without times. A
// sample ends when an entity comes again, or after half a second.
class SampleTimes {
 public:
  // Returns the time for the next row. `time` is the row's own, if it has one.
  double place(const Entity* entity, std::optional<double> time) {
    constexpr double kLongestSample = 0.5;
    size_t& last_in = last_in_[entity];
    if (last_in == sample_ || (time && std::abs(*time - time_) > kLongestSample)) {
      time_ = time.value_or(time_ + 1);
      ++sample_;
    }
    last_in = sample_;
    return time_;
  }

 private:
  std::unordered_map<const Entity*, size_t> last_in_;  // the number of the last sample that had each entity
  size_t sample_ = 0;                                  // counted from 1, so that the first row starts one
  double time_ = -1;
};

}  // namespace gpusleuth::series
