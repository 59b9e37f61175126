#pragma once

#include <string>

#include "model/reports/report.hpp"

// Renders doctor's report in each format. Text that came from an input is escaped, so that it cannot act as markup or
// control a terminal.
namespace gpusleuth {

struct TextStyle {
  bool colour = false;
  bool verbose = false;  // show every finding with all its evidence, the GPUs and the topology; otherwise one screenful
  size_t width = 110;    // in columns
};

std::string report_as_text(const Report& report, const TextStyle& style);
std::string report_as_json(const Report& report);

// For a vendor's ticket.
std::string report_as_markdown(const Report& report);

// Adds the series gpusleuth_finding and gpusleuth_layer_status.
void add_report_samples(const Report& report, Samples& samples);

// Returns the text of docs/findings.md.
std::string findings_reference();

}  // namespace gpusleuth
