// The search hashes four bytes at every third offset. Each phrase registers three neighbouring grams, so exactly one of
// them falls on such an offset wherever the phrase stands.

#include "base/strings/phrase_finder.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>

namespace gpusleuth {
namespace {

constexpr size_t kGramSize = 4;
constexpr size_t kStride = PhraseFinder::kShortestPhrase - kGramSize + 1;
constexpr unsigned kHashBits = 17;

uint32_t gram_at(const char* bytes) {
  uint32_t gram = 0;
  std::memcpy(&gram, bytes, kGramSize);
  return gram;
}

uint32_t hash_of(uint32_t gram) { return (gram * 0x9E3779B1U) >> (32 - kHashBits); }

// One of eight bits, by a second hash, which rules out most grams that share the first by chance.
uint8_t tag_of(uint32_t gram) { return static_cast<uint8_t>(1U << ((gram * 0x85EBCA6BU) >> 29U)); }

// A rough rank of how often logs hold the character.
int commonness(char c) {
  if (std::string_view("etaoinsrlp 0123456789.:,").find(c) != std::string_view::npos) {
    return 3;
  }
  if (c >= 'a' && c <= 'z') {
    return 2;
  }
  return 1;
}

// Where the part of the phrase begins that ordinary text is least likely to hold.
size_t rarest_part(std::string_view phrase) {
  size_t best = 0;
  int lowest = INT32_MAX;
  for (size_t at = 0; at + PhraseFinder::kShortestPhrase <= phrase.size(); ++at) {
    int sum = 0;
    for (const char c : phrase.substr(at, PhraseFinder::kShortestPhrase)) {
      sum += commonness(c);
    }
    if (sum < lowest) {
      lowest = sum;
      best = at;
    }
  }
  return best;
}

}  // namespace

PhraseFinder::PhraseFinder(std::vector<std::string_view> phrases)
    : phrases_(std::move(phrases)), filter_(size_t{1} << kHashBits) {
  for (uint32_t index = 0; index < phrases_.size(); ++index) {
    const std::string_view phrase = phrases_[index];
    if (phrase.size() < kShortestPhrase) {
      throw std::invalid_argument("the phrase is too short: " + std::string(phrase));
    }
    const size_t start = rarest_part(phrase);
    for (size_t offset = start; offset < start + kStride; ++offset) {
      grams_.push_back({gram_at(phrase.data() + offset), index, static_cast<uint32_t>(offset)});
      filter_[hash_of(grams_.back().bytes)] |= tag_of(grams_.back().bytes);
    }
  }
  std::ranges::sort(grams_, {}, &Gram::bytes);
}

bool PhraseFinder::visit_at(std::string_view text, size_t at, const Visitor& visit) const {
  const uint32_t bytes = gram_at(text.data() + at);
  return std::ranges::all_of(std::ranges::equal_range(grams_, bytes, {}, &Gram::bytes), [&](const Gram& gram) {
    const bool is_there = gram.offset <= at && text.substr(at - gram.offset).starts_with(phrases_[gram.phrase]);
    return !is_there || visit(gram.phrase, at - gram.offset);
  });
}

void PhraseFinder::find_all(std::string_view text, const Visitor& visit) const {
  // Nearly all grams miss the filter, so eight of them are tested with one branch.
  constexpr size_t kBatch = 8 * kStride;
  const uint8_t* filter = filter_.data();
  for (size_t batch = 0; batch < text.size(); batch += kBatch) {
    if (batch + kBatch + kGramSize <= text.size()) {
      unsigned hits = 0;
#pragma GCC unroll 8
      for (size_t at = 0; at < kBatch; at += kStride) {
        hits |= filter[hash_of(gram_at(text.data() + batch + at))];
      }
      if (hits == 0) {
        continue;
      }
    }
    for (size_t at = batch; at < batch + kBatch && at + kGramSize <= text.size(); at += kStride) {
      const uint32_t gram = gram_at(text.data() + at);
      if ((filter[hash_of(gram)] & tag_of(gram)) != 0 && !visit_at(text, at, visit)) {
        return;
      }
    }
  }
}

size_t PhraseFinder::find_first(std::string_view text) const {
  size_t first = text.size();
  find_all(text, [&](size_t /*phrase*/, size_t offset) {
    first = offset;
    return false;
  });
  return first;
}

}  // namespace gpusleuth
