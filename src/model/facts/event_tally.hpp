#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "model/facts/event.hpp"
#include "model/facts/evidence.hpp"

namespace gpusleuth {

// All the repeats of one event on one device.
struct RepeatedEvent {
  EventKind kind{};
  std::optional<PciAddress> pci;
  unsigned code = 0;
  std::string detail;
  std::string variant;
  double count = 0;
  Moment first;
  Moment last;
  std::optional<unsigned> pid;     // of the last, like `process`
  std::string process;             // of the last repeat
  std::vector<Evidence> evidence;  // the first line, and the last
  std::optional<unsigned> gpu;     // where a scrape gives an index and no address
};

// Counts the repeats of each event. Its size depends on the number of devices and codes, not on the length of the log.
// Once it holds 2,048 different events, new ones are dropped.
class EventTally {
 public:
  // Counts one event. `source` and `text` are copied, and become its evidence.
  void observe(const Event& event, const Moment& moment, std::string_view source, std::string_view text);

  // Adds what a second source says, which may overlap the first, as kern.log and the journal do. The counts are added
  // only if the times show that they are different occurrences. Otherwise the larger count is kept.
  void absorb(const RepeatedEvent& other);

  // Adds `seconds` to all wall-clock times. Call it when the system's clock has been set.
  void shift(double seconds);

  // Returns the events in the order in which they began, with any secret in their lines masked.
  [[nodiscard]] std::vector<RepeatedEvent> events() const;

 private:
  using Key =
      std::tuple<EventKind, std::optional<PciAddress>, unsigned, std::string, std::string, std::optional<unsigned>>;

  // Finds or adds the entry of a key. Returns null if the key is new and there is no room for it.
  RepeatedEvent* entry(const Key& key);

  std::map<Key, RepeatedEvent> events_;
};

}  // namespace gpusleuth
