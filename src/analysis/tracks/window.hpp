#pragma once

// Means of readings over windows of time, and the thresholds that several rules share.

#include <algorithm>
#include <tuple>
#include <vector>

#include "analysis/tracks/sample_clock.hpp"
#include "model/readings/some_values.hpp"

namespace gpusleuth::analysis {

// The analyser judges means over this span, or single samples where those are further apart.
inline constexpr double kWindowSeconds = 5;

// In percent. Below the first utilisation a GPU is idle, and from the second on it is busy.
inline constexpr double kQuietUtil = 5;
inline constexpr double kBusyUtil = 80;

// A spin of fewer seconds is taken for a slow collective.
inline constexpr double kShortestHang = 120;
// NCCL's watchdog gives a collective this many seconds. Ranks may rightly spin as long while one of them saves or
// evaluates.
inline constexpr double kLongestCollective = 600;

constexpr bool is_averaged_of_gpu(Signal signal) { return static_cast<size_t>(signal) < kAveragedGpuSignals; }
constexpr bool is_averaged_of_host(Signal signal) {
  return !is_averaged_of_gpu(signal) && static_cast<size_t>(signal) < kAveragedSignals;
}

// What the rules over time judge of a GPU, and of its host with the disks and the job.
using GpuValues = SomeValues<is_averaged_of_gpu>;
using HostValues = SomeValues<is_averaged_of_host>;

// kCountOf and number_at() let generic code go through the numbers of a Numbers or a SomeValues by index.
template <class Of>
inline constexpr size_t kCountOf = sizeof(Of) / sizeof(double);

template <class Key, size_t size>
double& number_at(Numbers<Key, size>& numbers, size_t place) {
  return numbers[static_cast<Key>(place)];
}

template <auto is_member>
double& number_at(SomeValues<is_member>& values, size_t place) {
  return values.numbers[place];
}

// The weighted means of a Numbers or a SomeValues. Each number's mean is over the times at which it was known.
template <class Of>
class Means {
 public:
  // It has no branch, and works on a copy that nothing else can point to, so that the compiler vectorises it.
  void add(Of numbers, double weight) {
    for (size_t at = 0; at < kCountOf<Of>; ++at) {
      const double value = number_at(numbers, at);
      const double weighted = value * weight;
      sums_[at] += is_known(value) ? weighted : 0;
      weights_[at] += is_known(value) ? weight : 0;
    }
  }

  void add(const Means& other) {
    for (size_t at = 0; at < kCountOf<Of>; ++at) {
      sums_[at] += other.sums_[at];
      weights_[at] += other.weights_[at];
    }
  }

  // A number that was never known has the mean kUnknown.
  [[nodiscard]] Of get() const {
    Of means;
    for (size_t at = 0; at < kCountOf<Of>; ++at) {
      if (weights_[at] > 0) {
        number_at(means, at) = sums_[at] / weights_[at];
      }
    }
    return means;
  }

  // For saving and loading.
  [[nodiscard]] auto parts() { return std::tie(sums_, weights_); }
  [[nodiscard]] auto parts() const { return std::tie(sums_, weights_); }

 private:
  std::array<double, kCountOf<Of>> sums_{};
  std::array<double, kCountOf<Of>> weights_{};
};

// Like Means in half the room, for where many are kept. It stores the means themselves, since a sum in a float would
// soon stop growing. `Key` has `all` members, of which the first `size` get a mean.
template <class Key, size_t size, size_t all = size>
class CompactMeans {
 public:
  void add(const Numbers<Key, size>& numbers, double weight) {
    for (size_t at = 0; at < size; ++at) {
      add_one(at, numbers.begin()[at], weight);
    }
  }

  template <auto is_member>
  void add(const SomeValues<is_member>& values, double weight) {
    constexpr auto& kMembers = SomeValues<is_member>::kMembers;
    static_assert(static_cast<size_t>(kMembers.back()) < size);
    for (size_t at = 0; at < kMembers.size(); ++at) {
      add_one(static_cast<size_t>(kMembers[at]), values.numbers[at], weight);
    }
  }

  void add(const CompactMeans& other) {
    for (size_t at = 0; at < size; ++at) {
      blend(at, other.means_[at], other.weights_[at]);
    }
  }

  // Multiplies the weights by `factor`, so that what is added later counts for more.
  void fade(double factor) {
    for (float& weight : weights_) {
      // A weight that has faded away becomes 0, which makes its mean unknown again.
      const float faded = weight * static_cast<float>(factor);
      weight = weight > kLightest ? faded : 0;
    }
  }

  [[nodiscard]] Numbers<Key, all> get() const {
    Numbers<Key, all> means;
    for (size_t at = 0; at < size; ++at) {
      if (weights_[at] > 0) {
        means[static_cast<Key>(at)] = means_[at];
      }
    }
    return means;
  }

  [[nodiscard]] auto parts() { return std::tie(means_, weights_); }
  [[nodiscard]] auto parts() const { return std::tie(means_, weights_); }

 private:
  static constexpr double kLargest = 1e30;
  static constexpr float kLightest = 1e-6F;

  void add_one(size_t at, double value, double weight) {
    if (std::abs(value) < kLargest) {
      blend(at, static_cast<float>(value), static_cast<float>(weight));
    }
  }

  void blend(size_t at, double value, double weight) {
    if (weight > 0) {
      const double total = weights_[at] + weight;
      means_[at] = static_cast<float>(means_[at] + ((value - means_[at]) * (weight / total)));
      weights_[at] = static_cast<float>(total);
    }
  }

  std::array<float, size> means_{};
  std::array<float, size> weights_{};
};

using CompactValueMeans = CompactMeans<Signal, kAveragedSignals, kSignals.size()>;

// The list must not be empty. Of two values in the middle, it returns the lower.
inline double median_of(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Follows one entity's samples, and gives their means window by window. `Of` is GpuValues or HostValues.
template <class Of>
class Windows {
 public:
  // Adds a sample to the open window. Returns the seconds that it stands for, as SampleClock counts them.
  double observe(double time, const Of& values) {
    const double span = clock_.advance(time);
    open_.add(values, 1);
    open_seconds_ += span;
    ++open_samples_;
    return span;
  }

  // Ends the open window, and returns whether it had a sample. If not, `last` stays that of an earlier window.
  bool close() {
    seconds = std::exchange(open_seconds_, 0);
    if (std::exchange(open_samples_, 0) == 0) {
      return false;
    }
    Of means = open_.get();
    open_ = {};
    if constexpr (std::same_as<Of, GpuValues>) {
      // These seldom change, so they may be read less often than once a window.
      for (const Signal signal :
           {Signal::power_limit, Signal::max_sm_clock, Signal::fb_total, Signal::pcie_gen, Signal::pcie_width}) {
        if (!is_known(means.at(signal))) {
          means.at(signal) = last.at(signal);
        }
      }
    }
    last = means;
    whole.add(last, std::max(seconds, 1e-6));
    whole_seconds += seconds;
    return true;
  }

  // Whether `last` still holds at `now`. In a log with few samples it holds until the next one is due.
  [[nodiscard]] bool is_fresh(double now) const {
    return now - last_time() <= (1.5 * clock_.usual_step()) + kWindowSeconds;
  }
  [[nodiscard]] double last_time() const { return clock_.last_time(); }
  [[nodiscard]] const SampleClock& clock() const { return clock_; }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(last, seconds, whole, whole_seconds, open_, open_seconds_, open_samples_, clock_);
  }

  Of last;             // the means of the last window that had a sample
  double seconds = 0;  // the length of the window that closed last
  Means<Of> whole;     // over all closed windows
  double whole_seconds = 0;

 private:
  Means<Of> open_;
  double open_seconds_ = 0;
  size_t open_samples_ = 0;
  SampleClock clock_;
};

}  // namespace gpusleuth::analysis
