#pragma once

#include "model/readings/series.hpp"

namespace gpusleuth {

// The values of only some signals, for where many are kept: a whole Values is three times what a GPU's window needs.
// Naming a signal that is no member does not compile.
template <bool (*is_member)(Signal)>
class SomeValues {
 public:
  // In the order of kSignals.
  static constexpr auto kMembers = [] {
    std::array<Signal, static_cast<size_t>(std::ranges::count_if(kSignals, is_member, &SignalInfo::signal))> members{};
    size_t place = 0;
    for (const SignalInfo& about : kSignals) {
      if (is_member(about.signal)) {
        members.at(place++) = about.signal;
      }
    }
    return members;
  }();

  // Returns the signal's index in kMembers, or the size of kMembers for a signal that is no member.
  static constexpr size_t place_of(Signal signal) { return kPlaces[static_cast<size_t>(signal)]; }

  // A member that is known at compile time. Signal converts to it, which is what rejects other signals.
  struct Named {
    consteval Named(Signal signal) : place(static_cast<size_t>(&kMembers.at(place_of(signal)) - kMembers.data())) {}
    size_t place;
  };

  SomeValues() { numbers.fill(kUnknown); }

  // Not explicit, so that whoever reads only these can be given a point's values.
  SomeValues(const Values& all) {
    if constexpr (kAreNeighbours) {
      std::copy_n(all.begin() + static_cast<size_t>(kMembers.front()), kMembers.size(), numbers.begin());
    } else {
      std::ranges::transform(kMembers, numbers.begin(), [&](Signal signal) { return all[signal]; });
    }
  }

  double& operator[](Named member) { return numbers[member.place]; }
  double operator[](Named member) const { return numbers[member.place]; }
  [[nodiscard]] bool has(Named member) const { return is_known(numbers[member.place]); }

  // For a signal that is known only at run time. These throw if it is no member, which is a bug of ours.
  double& at(Signal signal) { return numbers.at(place_of(signal)); }
  [[nodiscard]] double at(Signal signal) const { return numbers.at(place_of(signal)); }

  [[nodiscard]] const double* begin() const { return numbers.data(); }

  // Copies from `other` the numbers that are unknown here.
  void fill_from(const SomeValues& other) {
    for (size_t place = 0; place < numbers.size(); ++place) {
      if (!is_known(numbers[place])) {
        numbers[place] = other.numbers[place];
      }
    }
  }

  // Returns a whole Values, in which the other signals are unknown.
  [[nodiscard]] Values to_values() const {
    Values all;
    for (size_t place = 0; place < numbers.size(); ++place) {
      all[kMembers[place]] = numbers[place];
    }
    return all;
  }

  std::array<double, kMembers.size()> numbers;  // of kMembers

 private:
  static constexpr auto kPlaces = [] {
    std::array<uint8_t, kSignals.size()> places{};
    for (const SignalInfo& about : kSignals) {
      places.at(static_cast<size_t>(about.signal)) =
          static_cast<uint8_t>(std::ranges::find(kMembers, about.signal) - kMembers.begin());
    }
    return places;
  }();

  static constexpr bool kAreNeighbours =
      static_cast<size_t>(kMembers.back()) - static_cast<size_t>(kMembers.front()) + 1 == kMembers.size();
};

}  // namespace gpusleuth
