#include "formats/settings/host_list.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostListedHosts = 200000;
constexpr size_t kLongestHostName = 1024;

// Expands the first range in `rest`, and recurses for the later ones. `done` is the part of the name before `rest`.
Status expand(const std::string& done, std::string_view rest, std::vector<std::string>& names) {
  const auto [before, opened] = cut(rest, "[");
  const auto [ranges, after] = cut(opened, "]");
  // Brackets also hold an IPv6 address.
  if (!contains(rest, "[") || contains(ranges, ":")) {
    names.push_back(done + std::string(rest));
    if (names.size() <= kMostListedHosts) {
      return Status();
    }
    return fail("the list has more than {} nodes", kMostListedHosts);
  }
  for (const std::string_view range : split(ranges, ',')) {
    auto [from, to] = cut(range, "-");
    if (!contains(range, "-")) {
      to = from;
    }
    const auto first = parse_number<uint32_t>(from);
    const auto last = parse_number<uint32_t>(to);
    if (!first || !last || *first > *last || !contains(opened, "]")) {
      return fail("'[{}' is not a range such as [01-08,12]", opened.substr(0, ranges.size() + 1));
    }
    for (uint64_t number = *first; number <= *last; ++number) {
      if (Status status = expand(fmt::format("{}{}{:0{}}", done, before, number, from.size()), after, names); !status) {
        return status;
      }
    }
  }
  return {};
}

// Splits a word at the commas that stand outside brackets.
Status expand_word(std::string_view word, std::vector<std::string>& names) {
  bool is_inside = false;
  size_t start = 0;
  for (size_t at = 0; at <= word.size(); ++at) {
    if (at < word.size() && (word[at] != ',' || is_inside)) {
      is_inside = word[at] == '[' || (is_inside && word[at] != ']');
      continue;
    }
    const std::string_view name = word.substr(start, at - start);
    start = at + 1;
    if (name.size() > kLongestHostName) {
      return fail("a name is longer than {} bytes", kLongestHostName);
    }
    if (name.empty()) {
      continue;
    }
    if (Status status = expand("", name, names); !status) {
      return status;
    }
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> expand_host_list(std::string_view text) {
  std::vector<std::string> names;
  std::string plain(text);
  // Spreadsheets add these.
  std::ranges::replace_if(plain, [](char c) { return c == ';' || c == '"'; }, ' ');
  for (const std::string_view line : split_lines(plain)) {
    for (const std::string_view word : split_words(line)) {
      // The rest of the line is a comment, MPI's settings, Excel's hint at the separator, or the header of sinfo.
      if (word.starts_with('#') || contains(word, "slots=") || is_one_of(word, "sep= sep=, NODELIST HOSTNAMES")) {
        break;
      }
      if (const Status status = expand_word(word, names); !status) {
        return fail(status.error());
      }
    }
  }
  // sinfo -N and a job's node file repeat a name, and the node must not count twice.
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

}  // namespace gpusleuth
