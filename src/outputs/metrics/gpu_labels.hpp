#pragma once

#include <string>

#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// Returns dcgm-exporter's labels in its order, including the label rows of the counters file. `instance` is null for a
// whole GPU. Like the next two, the result has the form that exposition::append_label() builds.
std::string dcgm_labels(const Gpu& gpu, const GpuInstance* instance, const ScrapeSettings& settings);

// The few of those labels that our own series carry, spelled the same so that the two kinds can be joined.
std::string own_labels(const Gpu& gpu, const ScrapeSettings& settings);

// The labels of a job or a pod, which follow dcgm_labels().
std::string tenant_labels(const Tenant& tenant, const ScrapeSettings& settings);

// Appends the sample's line, with its own labels after `labels`.
void append_sample(std::string& out, const Sample& sample, std::string_view labels, bool with_header);

void append_sample_labels(std::string& labels, const Sample& sample);

}  // namespace gpusleuth
