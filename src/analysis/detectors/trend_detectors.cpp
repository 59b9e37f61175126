#include "analysis/detectors/trend_detectors.hpp"

#include <span>

namespace gpusleuth::analysis {

void DropDetector::observe(double time, double seconds, double level) {
  constexpr double kBucketSeconds = 30;
  if (!is_known(level) || seconds <= 0) {
    return;
  }
  open_.start = std::fmin(open_.start, time - seconds);
  open_.level += level * seconds;
  open_seconds_ += seconds;
  if (open_seconds_ >= kBucketSeconds) {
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
    if (!drop_) {
      usual_.push_back(recent_.front().level);
    }
    recent_.erase(recent_.begin());
  }
  if (usual_.size() > kMostUsual) {
    usual_.erase(usual_.begin());
  }
  // A shortcut for the usual case. Counting shows without a sort that the newest level is near the median or above.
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
  std::ranges::transform(recent_, std::back_inserter(levels), &Bucket::level);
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
  constexpr size_t kMostBuckets = 120;
  if (!is_known(used_mib)) {
    return;
  }
  // Half of the memory freed is another job, or a restart.
  if (!buckets_.empty() && used_mib < buckets_.back().floor / 2) {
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
  if (buckets_.empty() || time - buckets_.back().start >= bucket_seconds_) {
    if (buckets_.size() == kMostBuckets) {
      for (size_t at = 0; at < kMostBuckets / 2; ++at) {
        const Bucket first = buckets_[2 * at];
        const Bucket second = buckets_[(2 * at) + 1];
        buckets_[at] = {first.start, std::min(first.floor, second.floor), (first.load + second.load) / 2};
      }
      buckets_.resize(kMostBuckets / 2);
      bucket_seconds_ = (time - buckets_.front().start) / static_cast<double>(buckets_.size());
    }
    buckets_.push_back({time, used_mib, load});
    in_bucket_ = 0;
  }
  Bucket& bucket = buckets_.back();
  bucket.floor = std::min(bucket.floor, used_mib);
  bucket.load += (load - bucket.load) / ++in_bucket_;
}

std::optional<Leak> LeakDetector::leak() const {
  // The first part is warm-up, in which an allocator finds its size.
  constexpr size_t kParts = 6;
  constexpr double kShortestSpan = 120;
  constexpr double kSmallestGrowthMib = 256;
  const size_t size = buckets_.size() / kParts;
  if (size < 3 || last_time_ - buckets_.front().start < kShortestSpan) {
    return ran_out_;
  }
  std::array<Bucket, kParts> parts{};
  for (size_t at = 0; at < kParts; ++at) {
    const auto part = std::span(buckets_).last((kParts - at) * size).first(size);
    parts.at(at) = {part.front().start, std::ranges::min(part, {}, &Bucket::floor).floor, 0};
    std::ranges::for_each(part,
                          [&](const Bucket& bucket) { parts.at(at).load += bucket.load / static_cast<double>(size); });
  }
  const Bucket& first = parts[1];
  const Bucket& last = parts.back();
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
  const double now = buckets_.back().floor;
  return Leak{first.start, last_time_, first.floor, now, slope, (total_mib_ - std::fmin(now, total_mib_)) / slope};
}

}  // namespace gpusleuth::analysis
