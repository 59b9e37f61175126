#pragma once

#include <string>

#include "model/reports/report.hpp"

// A report of doctor, for people and for programs. Whatever came from an input stays text in each.
namespace gpusleuth {

struct TextStyle {
  bool colour = false;
  bool verbose = false;  // every finding with all its evidence, the GPUs and the topology; else one screen
  size_t width = 110;
};

std::string report_as_text(const Report& report, const TextStyle& style);
std::string report_as_json(const Report& report);

// For a vendor's ticket.
std::string report_as_markdown(const Report& report);

// gpusleuth_finding and gpusleuth_layer_status.
void add_report_samples(const Report& report, Samples& samples);

std::string findings_reference();

}  // namespace gpusleuth
