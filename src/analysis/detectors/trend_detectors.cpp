#include "analysis/detectors/trend_detectors.hpp"

#include <span>

namespace gpusleuth::analysis {

void DropDetector::observe(double time, double seconds, double level) {
  constexpr double kBlockSeconds = 30;
  if (!is_known(level) || seconds <= 0) {
    return;
  }
  open_.start = std::fmin(open_.start, time - seconds);
  open_.level += level * seconds;
  open_seconds_ += seconds;
  if (open_seconds_ >= kBlockSeconds) {
    open_.level /= std::exchange(open_seconds_, 0);
    recent_.push_back(std::exchange(open_, {}));
    judge(time);
  }
}

void DropDetector::judge(double now) {
  constexpr size_t kRecent = 10;
  constexpr size_t kFewestUsual = 8;
  constexpr size_t kMostUsual = 120;
  constexpr double kLowShare = 0.85;
  // Three standard deviations, as a multiple of the median deviation.
  constexpr double kNoise = 4.5;
  now_ = now;
  if (recent_.size() > kRecent) {
    usual_.insert(usual_.end(), drop_ ? 0 : 1, recent_.front().level);
    recent_.erase(recent_.begin());
  }
  if (usual_.size() > kMostUsual) {
    usual_.erase(usual_.begin());
  }
  // It is not low if it is near the median or above, which counting shows without sorting.
  const auto is_near = [&](double usual) { return recent_.back().level >= kLowShare * usual; };
  if (usual_.size() < kFewestUsual ||
      (!drop_ && 2 * static_cast<size_t>(std::ranges::count_if(usual_, is_near)) >= usual_.size())) {
    return;
  }
  std::vector<double> levels = usual_;
  const double base = median_of(levels);
  std::ranges::transform(levels, levels.begin(), [&](double level) { return std::abs(level - base); });
  const double limit = std::min(kLowShare * base, base - (kNoise * median_of(levels)));
  levels.clear();
  std::ranges::transform(recent_, std::back_inserter(levels), &Block::level);
  const auto low = static_cast<size_t>(std::ranges::count_if(levels, [&](double level) { return level < limit; }));
  if (drop_ && std::ranges::all_of(std::span(levels).last(3), [&](double level) { return level >= limit; })) {
    longest_dip_ = std::max(longest_dip_, now - drop_->onset);
    drop_.reset();
  } else if (drop_) {
    drop_->after = median_of(levels);
  } else if (low >= kRecent - 1 && levels.front() < limit && levels.back() < limit) {
    drop_ = {recent_.front().start, base, median_of(levels)};
  }
}

std::optional<Drop> DropDetector::lasting() const {
  if (drop_ && now_ - drop_->onset > 1.5 * longest_dip_) {
    return drop_;
  }
  return std::nullopt;
}

void LeakDetector::observe(double time, double used_mib, double total_mib, double load) {
  constexpr size_t kMostBlocks = 120;
  if (!is_known(used_mib)) {
    return;
  }
  // Half of the memory freed is another job, or a restart.
  if (!blocks_.empty() && used_mib < blocks_.back().floor / 2) {
    std::optional<Leak> ended = leak();
    const bool was_full = ended && (ended->ran_out || ended->to_mib >= 0.9 * total_mib_);
    *this = {};
    if (ended && was_full) {
      ended->ran_out = true;
      ran_out_ = ended;
    }
  }
  last_time_ = time;
  total_mib_ = total_mib;
  if (!is_known(load)) {
    load = 0;
  }
  if (blocks_.empty() || time - blocks_.back().start >= block_seconds_) {
    if (blocks_.size() == kMostBlocks) {
      for (size_t at = 0; at < kMostBlocks / 2; ++at) {
        const Block first = blocks_[2 * at];
        const Block second = blocks_[(2 * at) + 1];
        blocks_[at] = {first.start, std::min(first.floor, second.floor), (first.load + second.load) / 2};
      }
      blocks_.resize(kMostBlocks / 2);
      block_seconds_ = (time - blocks_.front().start) / static_cast<double>(blocks_.size());
    }
    blocks_.push_back({time, used_mib, load});
    in_block_ = 0;
  }
  Block& block = blocks_.back();
  block.floor = std::min(block.floor, used_mib);
  block.load += (load - block.load) / ++in_block_;
}

std::optional<Leak> LeakDetector::leak() const {
  // The first part is warm-up, in which an allocator finds its size.
  constexpr size_t kParts = 6;
  constexpr double kShortestSpan = 120;
  constexpr double kSmallestGrowthMib = 256;
  const size_t size = blocks_.size() / kParts;
  if (size < 3 || last_time_ - blocks_.front().start < kShortestSpan) {
    return ran_out_;
  }
  std::array<Block, kParts> parts{};
  for (size_t at = 0; at < kParts; ++at) {
    const auto part = std::span(blocks_).last((kParts - at) * size).first(size);
    parts.at(at) = {part.front().start, std::ranges::min(part, {}, &Block::floor).floor, 0};
    std::ranges::for_each(part,
                          [&](const Block& block) { parts.at(at).load += block.load / static_cast<double>(size); });
  }
  const Block& first = parts[1];
  const Block& last = parts.back();
  const double growth = last.floor - first.floor;
  // A cache that fills grows ever more slowly, and memory that follows the traffic grows with the load.
  for (size_t at = 2; at < kParts; ++at) {
    if (parts.at(at).floor - parts.at(at - 1).floor < 0.5 * growth / (kParts - 2)) {
      return ran_out_;
    }
  }
  if (growth < std::fmax(kSmallestGrowthMib, 0.01 * total_mib_) || last.load > (1.2 * first.load) + 2) {
    return ran_out_;
  }
  const double slope = growth / (last.start - first.start);
  const double now = blocks_.back().floor;
  return Leak{first.start, last_time_, first.floor, now, slope, (total_mib_ - std::fmin(now, total_mib_)) / slope};
}

}  // namespace gpusleuth::analysis
