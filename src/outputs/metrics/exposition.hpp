#pragma once

#include <string>
#include <string_view>

#include "model/readings/metric_type.hpp"

// Prometheus's text format.
namespace gpusleuth::exposition {

void append_header(std::string& out, std::string_view name, MetricType type, std::string_view help);

// Adds `name="value",` to a list of labels, or nothing for an empty value, which Prometheus treats as no label.
// Any bytes are safe in the value.
void append_label(std::string& labels, std::string_view name, std::string_view value);

// The shortest text that reads back as the same number.
void append_number(std::string& out, double value);

// Everything of a line but its value and its end.
void append_series(std::string& out, std::string_view name, std::string_view labels, std::string_view more_labels = {});

}  // namespace gpusleuth::exposition
