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
  std::optional<unsigned> pid;  // of the last, like `process`
  std::string process;
  std::vector<Evidence> evidence;  // the first line, and the last
  std::optional<unsigned> gpu;     // where a scrape gives an index and no address
};

// Its size is bounded by the devices and codes, however long the log is.
class EventTally {
 public:
  void observe(const Event& event, const Moment& moment, std::string_view source, std::string_view text);

  // For a second telling that may overlap the first, as kern.log and the journal do. Repeats add up only where
  // their times show that they are others.
  void absorb(const RepeatedEvent& other);

  // Dates them all by a clock that was set ahead by so much.
  void shift(double seconds);

  // In the order in which they began, and with any secret in their lines masked.
  [[nodiscard]] std::vector<RepeatedEvent> events() const;

 private:
  using Key =
      std::tuple<EventKind, std::optional<PciAddress>, unsigned, std::string, std::string, std::optional<unsigned>>;

  // Null once it is full.
  RepeatedEvent* entry(const Key& key);

  std::map<Key, RepeatedEvent> events_;
};

}  // namespace gpusleuth
