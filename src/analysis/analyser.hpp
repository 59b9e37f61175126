#pragma once

#include <memory>

#include "analysis/prices.hpp"
#include "model/analysis.hpp"

namespace gpusleuth {

// Takes readings in order of time, and can say at any moment what they show. Its state is bounded for each GPU.
class Analyser {
 public:
  struct Settings {
    std::string source;  // what the evidence cites
    Prices prices;
    std::optional<double> horizon;  // for a node that is watched: older windows fade, and only what holds now counts
    bool dated = true;              // the times are real
    bool timed = true;              // at least their steps are
  };

  explicit Analyser(Settings settings);
  Analyser(Analyser&& other) noexcept;
  Analyser& operator=(Analyser&& other) noexcept;
  ~Analyser();

  void take(const Point& point);

  // Judges the last window too, however short it is.
  void finish();

  [[nodiscard]] Analysis conclude() const;

  // The same for the jobs that have left their node, which are then forgotten. Nothing while there are only a few.
  std::optional<Analysis> conclude_ended_jobs();

  // Of each GPU that has had a sample since the last call.
  std::vector<Pace> take_paces();

  // All but its settings. Every later release loads what this one saves.
  [[nodiscard]] std::string save() const;
  Status load(std::string_view saved);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The page on the decision tree, the advice and the prices.
std::string causes_reference();

}  // namespace gpusleuth
