#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/readings/metric_type.hpp"

// Prometheus's text format.
namespace gpusleuth::exposition {

// Appends the HELP and TYPE lines of a metric.
void append_header(std::string& out, std::string_view name, MetricType type, std::string_view help);

// Adds `name="value",` to a list of labels, or nothing for an empty value, which Prometheus treats as no label.
// Any bytes are safe in the value.
void append_label(std::string& labels, std::string_view name, std::string_view value);

// A number as a label's value. An absent one is empty, so that the label is left out.
std::string number_label(std::optional<unsigned> number);

// Appends the shortest text that reads back as the same number.
void append_number(std::string& out, double value);

// Appends a line's name, its labels and the space before its value. Both lists of labels must come from append_label().
void append_series(std::string& out, std::string_view name, std::string_view labels, std::string_view more_labels = {});

}  // namespace gpusleuth::exposition
