#pragma once

#include <string>

#include "outputs/metrics/scrape.hpp"

namespace gpusleuth {

// dcgm-exporter's labels in its order, the label rows of the counters file among them.
std::string dcgm_labels(const Gpu& gpu, const GpuInstance* instance, const ScrapeSettings& settings);

// The few of those that our own series carry, spelled the same so that the two join.
std::string own_labels(const Gpu& gpu, const ScrapeSettings& settings);

// What follows dcgm_labels() for a job.
std::string tenant_labels(const Tenant& tenant, const ScrapeSettings& settings);

// Its line, with its own labels after those that are given.
void append_sample(std::string& out, const Sample& sample, std::string_view labels, bool with_header);

void append_sample_labels(std::string& labels, const Sample& sample);

}  // namespace gpusleuth
