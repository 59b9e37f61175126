#pragma once

// Series as an exporter gives them in a scrape.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpusleuth {

struct SeriesLabels {
  std::vector<std::pair<std::string, std::string>> pairs;

  // The value of the first of these names, which blanks separate, that has one.
  [[nodiscard]] std::string first_of(std::string_view names) const;
};

struct ScrapedSample {
  std::string_view name;
  SeriesLabels labels;
  double value = 0;
  std::string_view line;
};

// False for a line that is no sample. It reuses the memory that the sample has.
bool read_sample(std::string_view line, ScrapedSample& sample);

// Passes over comments and lines that are no sample. `wanted` is asked by name, before the labels are read.
void read_scrape(std::string_view text, const std::function<bool(std::string_view)>& wanted,
                 const std::function<void(const ScrapedSample&)>& sink);

}  // namespace gpusleuth
