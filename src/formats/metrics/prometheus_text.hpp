#pragma once

// Prometheus's text format, in which an exporter answers a scrape.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct SeriesLabels {
  std::vector<std::pair<std::string, std::string>> pairs;  // name and unescaped value, in the order written

  // `names` is a blank-separated list. Returns the value of the first of them that has one, or "".
  [[nodiscard]] std::string first_of(std::string_view names) const;
};

// One line of a scrape. Its views point into that line.
struct ScrapedSample {
  std::string_view name;
  SeriesLabels labels;
  double value = 0;
  std::string_view line;
};

// Fills `sample`, reusing its memory. Returns false if the line is not a sample with a finite value.
bool read_sample(std::string_view line, ScrapedSample& sample);

// Calls `sink` for each sample, which is valid only during the call. Comments and other lines are skipped. `wanted` is
// asked for each metric's name first, so that the labels of unwanted series cost no time.
void read_scrape(std::string_view text, const std::function<bool(std::string_view)>& wanted,
                 const std::function<void(const ScrapedSample&)>& sink);

}  // namespace gpusleuth
