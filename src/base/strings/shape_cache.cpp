#include "base/strings/shape_cache.hpp"

#include <cstring>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using SixteenBytes = uint8_t __attribute__((vector_size(16)));

// Mixes the shape of sixteen bytes into the hash, by folding a 128-bit product. A library's hash function would need a
// copy of the text with its digits replaced, which takes longer than all of this.
uint64_t mix_shape(uint64_t hash, const char* text) {
  SixteenBytes bytes;
  std::memcpy(&bytes, text, sizeof bytes);
  const SixteenBytes values = bytes - '0';
  bytes -= values & __builtin_convertvector(values < 10, SixteenBytes);
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), &bytes, sizeof bytes);
  const __uint128_t product = __uint128_t{halves[0] ^ 0x9E3779B97F4A7C15U} * (halves[1] ^ hash);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

}  // namespace

std::string shape_of(std::string_view text) {
  std::string shape(text);
  std::ranges::replace_if(shape, [](char c) { return is_digit(c); }, '0');
  return shape;
}

uint64_t hash_shape(std::string_view text) {
  constexpr size_t kStep = sizeof(SixteenBytes);
  uint64_t hash = (text.size() + 1) * 0xC2B2AE3D27D4EB4FU;
  if (text.size() < kStep) {
    std::array<char, kStep> padded{};
    text.copy(padded.data(), kStep);
    return mix_shape(hash, padded.data());
  }
  for (size_t at = 0; at + kStep < text.size(); at += kStep) {
    hash = mix_shape(hash, text.data() + at);
  }
  // The last sixteen bytes may overlap the ones before.
  return mix_shape(hash, text.data() + text.size() - kStep);
}

MatchSpans::MatchSpans(std::string_view text, const Match& match) : found_(match.found) {
  std::ranges::transform(match.groups, groups_.begin(), [&](std::string_view part) { return TextSpan(text, part); });
}

Match MatchSpans::in(std::string_view text) const {
  Match match{found_};
  if (found_) {
    std::ranges::transform(groups_, match.groups.begin(), [&](const TextSpan& span) { return span.in(text); });
  }
  return match;
}

}  // namespace gpusleuth
