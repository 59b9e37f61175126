#include "model/jobs/flight_record.hpp"

namespace gpusleuth {

RankList::RankList(std::span<const unsigned> ranks) {
  for (const int64_t rank : ranks) {
    if (!runs_.empty()) {
      Run& run = runs_.back();
      if (run.count == 1) {
        run.step = rank - run.first;
      }
      if (rank == run.first + (run.step * run.count)) {
        ++run.count;
        continue;
      }
    }
    runs_.push_back({.first = rank});
  }
}

std::vector<unsigned> RankList::expand() const {
  std::vector<unsigned> ranks;
  for (const Run& run : runs_) {
    for (int64_t at = 0; at < run.count; ++at) {
      ranks.push_back(static_cast<unsigned>(run.first + (run.step * at)));
    }
  }
  return ranks;
}

std::string FlightGroup::to_text() const {
  if (is_default()) {
    return "group default_pg";
  }
  if (name.empty()) {
    return "an unnamed group";
  }
  if (description.empty()) {
    return "group " + name;
  }
  return "group " + name + " (" + description + ")";
}

}  // namespace gpusleuth
