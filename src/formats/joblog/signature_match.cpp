#include "formats/joblog/signature_match.hpp"

#include <map>
#include <mutex>

#include "base/strings/phrase_finder.hpp"

namespace gpusleuth::joblog {
namespace {

struct PhraseIndex {
  std::vector<size_t> signature_of;  // by phrase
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

}  // namespace

std::string_view SignatureMatch::captured(char letter) const {
  const size_t place = signature->captures.find(letter);
  if (place == std::string_view::npos) {
    return std::string_view();
  }
  return groups[place + 1];
}

std::optional<SignatureMatch> match_signature(std::string_view text, bool is_exception) {
  static const PhraseIndex index = index_phrases();
  std::map<size_t, size_t> offsets;  // by signature
  index.finder.find_all(text, [&](size_t phrase, size_t offset) {
    offsets.try_emplace(index.signature_of[phrase], offset);
    return true;
  });
  for (const auto& [place, offset] : offsets) {
    const LogSignature& signature = log_signatures()[place];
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
