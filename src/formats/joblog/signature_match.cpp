#include "formats/joblog/signature_match.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/strings/phrase_finder.hpp"
#include "base/strings/shape_cache.hpp"

namespace gpusleuth::joblog {
namespace {

struct PhraseIndex {
  std::vector<size_t> signature_of;  // the index of each phrase's signature
  PhraseFinder finder;
};

PhraseIndex index_phrases() {
  std::vector<std::string_view> phrases;
  std::vector<size_t> signature_of;
  for (size_t at = 0; at < log_signatures().size(); ++at) {
    std::ranges::copy(split(log_signatures()[at].phrases, '|'), std::back_inserter(phrases));
    signature_of.resize(phrases.size(), at);
  }
  return {std::move(signature_of), PhraseFinder(std::move(phrases))};
}

// Most logs need few of the patterns, so each is compiled when it is first used.
const Pattern& pattern_of(const LogSignature& signature) {
  static std::mutex mutex;
  static std::map<const LogSignature*, Pattern> patterns;
  const std::scoped_lock lock(mutex);
  return patterns.try_emplace(&signature, signature.pattern).first->second;
}

// Whether a phrase or a regular expression has a digit, other than in a count such as {1,120}.
bool names_a_digit(std::string_view text) {
  bool is_in_count = false;
  for (const char c : text) {
    if (is_digit(c) && !is_in_count) {
      return true;
    }
    is_in_count = c == '{' || (is_in_count && (is_digit(c) || c == ','));
  }
  return false;
}

// The shapes of the phrases that have a digit, or whose signature's pattern has one.
std::vector<std::string> shapes_of_phrases_with_digits() {
  std::vector<std::string> shapes;
  for (const LogSignature& signature : log_signatures()) {
    for (const std::string_view phrase : split(signature.phrases, '|')) {
      if (signature.role != LogSignature::Role::exception &&
          (names_a_digit(phrase) || names_a_digit(signature.pattern))) {
        shapes.push_back(shape_of(phrase));
      }
    }
  }
  return shapes;
}

}  // namespace

std::string_view SignatureMatch::captured(char letter) const {
  const size_t index = signature->captures.find(letter);
  if (index == std::string_view::npos) {
    return {};
  }
  return groups[index + 1];
}

std::optional<SignatureMatch> match_signature(std::string_view text, bool is_exception) {
  static const PhraseIndex index = index_phrases();
  std::map<size_t, size_t> offsets;  // of the first phrase that was found, by the index of its signature
  index.finder.find_all(text, [&](size_t phrase, size_t offset) {
    offsets.try_emplace(index.signature_of[phrase], offset);
    return true;
  });
  for (const auto& [number, offset] : offsets) {
    const LogSignature& signature = log_signatures()[number];
    if (signature.role == LogSignature::Role::exception && !is_exception) {
      continue;
    }
    if (signature.pattern.empty()) {
      return SignatureMatch{&signature, offset};
    }
    if (const Match groups = pattern_of(signature).find(text)) {
      return SignatureMatch{&signature, offset, groups};
    }
  }
  return std::nullopt;
}

bool signature_depends_on_digits(std::string_view text) {
  static const std::vector<std::string> shapes = shapes_of_phrases_with_digits();
  static const PhraseFinder finder(std::vector<std::string_view>(shapes.begin(), shapes.end()));
  return finder.find_first(shape_of(text)) < text.size();
}

std::vector<std::string_view> signature_phrases() {
  std::vector<std::string_view> phrases;
  for (const LogSignature& signature : log_signatures()) {
    if (signature.role != LogSignature::Role::exception) {
      std::ranges::copy(split(signature.phrases, '|'), std::back_inserter(phrases));
    }
  }
  return phrases;
}

}  // namespace gpusleuth::joblog
