#include "formats/system/mounts.hpp"

#include <array>
#include <set>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// The kernel writes a blank in a path as \040.
std::string unescape(std::string_view path) {
  std::string plain;
  for (size_t at = 0; at < path.size(); ++at) {
    std::optional<unsigned char> code;
    if (path[at] == '\\') {
      code = parse_number<unsigned char>(path.substr(at + 1, 3), 8);
    }
    if (code) {
      plain += static_cast<char>(*code);
      at += 3U;
    } else {
      plain += path[at];
    }
  }
  return plain;
}

double number_at(const std::vector<std::string_view>& words, size_t index) {
  if (index < words.size()) {
    return parse_number<double>(words[index]).value_or(0);
  }
  return 0;
}

struct NfsMount {
  struct Requests {
    double count = 0;
    double retransmissions = 0;
    double milliseconds = 0;
  };
  static constexpr std::array<std::string_view, 3> kOperations{"read", "write", "metadata"};

  std::string name;
  std::string mountpoint;
  std::string_view options;
  std::vector<std::string_view> bytes;
  std::array<Requests, 3> requests{};
  bool in_operations = false;

  // In the order of kOperations.
  Requests& requests_of(std::string_view operation) {
    if (operation == "READ" || operation == "READ_PLUS") {
      return requests[0];
    }
    if (operation == "WRITE") {
      return requests[1];
    }
    return requests[2];
  }

  void read_line(std::string_view line) {
    const auto [key, values] = cut(trim(line), ":");
    if (in_operations) {
      const auto words = split_words(values);
      // The columns are operations, transmissions, and at 7 the total time.
      Requests& sum = requests_of(key);
      sum.count += number_at(words, 0);
      sum.retransmissions += std::max(0.0, number_at(words, 1) - number_at(words, 0));
      sum.milliseconds += number_at(words, 7);
    } else if (key == "opts") {
      options = values;
    } else if (key == "bytes") {
      bytes = split_words(values);
    }
    in_operations = in_operations || key == "per-op statistics";
  }

  void add_to(Samples& samples) const {
    for (size_t i = 0; i < 2 && bytes.size() >= 6; ++i) {
      const double buffered_and_direct = number_at(bytes, i) + number_at(bytes, i + 2);
      add(samples, Metric::nfs_application_bytes, buffered_and_direct, name, mountpoint, kOperations.at(i));
      add(samples, Metric::nfs_bytes, number_at(bytes, i + 4), name, mountpoint, kOperations.at(i));
    }
    for (size_t i = 0; i < requests.size() && in_operations; ++i) {
      const Requests& sum = requests.at(i);
      add(samples, Metric::nfs_requests, sum.count, name, mountpoint, kOperations.at(i));
      add(samples, Metric::nfs_retransmissions, sum.retransmissions, name, mountpoint, kOperations.at(i));
      add(samples, Metric::nfs_request_seconds, sum.milliseconds / 1000, name, mountpoint, kOperations.at(i));
    }
  }
};

}  // namespace

std::vector<Mount> parse_mountinfo(std::string_view text) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split_lines(text)) {
    const auto mount = split_words(cut(line, " - ").first);
    const auto system = split_words(cut(line, " - ").second);
    if (mount.size() >= 5 && system.size() >= 2) {
      mounts.push_back(
          {std::string(mount[2]), unescape(mount[3]), unescape(mount[4]), std::string(system[0]), unescape(system[1])});
    }
  }
  return mounts;
}

void parse_mountstats(std::string_view text, Samples& samples) {
  std::vector<NfsMount> mounts;
  bool in_nfs = false;
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("device ") || line.starts_with("no device ")) {
      // device EXPORT mounted on PATH with fstype TYPE statvers=1.1
      std::vector<std::string_view> words;
      if (contains(line, " fstype nfs")) {
        words = split_words(line);
      }
      in_nfs = words.size() >= 8 && (words[7] == "nfs" || words[7] == "nfs4");
      if (in_nfs) {
        mounts.push_back({unescape(words[1]), unescape(words[4])});
      }
    } else if (in_nfs) {
      mounts.back().read_line(line);
    }
  }
  std::set<std::pair<std::string_view, std::string_view>> superblocks;
  std::set<std::pair<std::string_view, std::string_view>> series;
  for (const NfsMount& mount : mounts) {
    // The first option, ro or rw, differs between mounts of one superblock.
    if (superblocks.emplace(mount.name, cut(mount.options, ",").second).second &&
        series.emplace(mount.name, mount.mountpoint).second) {
      mount.add_to(samples);
    }
  }
}

}  // namespace gpusleuth
