#include "trackers/tracker_feed.hpp"

namespace gpusleuth {
namespace {

using enum Signal;

constexpr auto kCurves = std::to_array<std::pair<Signal, std::string_view>>({
    {gpu_util, "utilization"},
    {sm_active, "sm_active"},
    {tensor_active, "tensor_active"},
    {dram_active, "dram_active"},
    {fb_used, "memory_mib"},
    {power, "power_watts"},
    {gpu_temp, "temperature"},
    {sm_clock, "clock_mhz"},
    {pcie_rx_bytes, "pcie_rx_bytes"},
    {nvlink_tx_bytes, "link_tx_bytes"},
    {cpu_busy, "cpu_busy"},
    {cpu_iowait, "iowait"},
    {memory_available, "memory_available_mib"},
    {network_rx_bytes, "network_rx_bytes"},
    {rdma_bytes, "rdma_bytes"},
    {job_cores, "cores"},
    {job_io_wait, "io_wait"},
    {job_read_bytes, "read_bytes"},
    {job_memory, "memory_mib"},
});

// MLflow refuses other characters in a name.
std::string as_tag(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return text;
}

}  // namespace

void TrackerFeed::observe(const Point& point) {
  // Ticks come a little early or late.
  if (point.time - span_start_ >= 0.95 * span_seconds_) {
    flush();
  }
  start_ = std::fmin(start_, point.time);
  span_start_ = std::fmin(span_start_, point.time);
  time_ = point.time;
  job_steps_ = std::fmax(job_steps_, point.values[steps]);
  const Entity& entity = *point.entity;
  first_host_ = first_host_.value_or(entity.host);
  std::string prefix = "gpusleuth/";
  if (entity.host != first_host_) {
    prefix += as_tag(entity.host) + "/";
  }
  prefix += fmt::format("{}{}/", name_of(entity.kind), as_tag(entity.name));
  for (const auto& [signal, name] : kCurves) {
    if (point.values.has(signal)) {
      auto& [sum, count] = sums_[prefix + std::string(name)];
      sum += point.values[signal];
      ++count;
    }
  }
}

void TrackerFeed::flush() {
  if (!is_known(span_start_)) {
    return;
  }
  // While the job's step stands still, the span grows.
  const double position = is_known(job_steps_) ? job_steps_ : std::round(span_start_ - start_);
  const auto step = static_cast<int64_t>(std::clamp(position, 0.0, 1e15));
  if (sums_.empty() || step <= step_) {
    if (!is_known(job_steps_)) {
      span_start_ = kUnknown;
    }
    return;
  }
  std::vector<Scalar> scalars;
  for (const auto& [tag, sum] : std::exchange(sums_, {})) {
    scalars.push_back({tag, sum.first / sum.second});
  }
  for (const auto& tracker : trackers_) {
    tracker->add(time_, step, scalars);
  }
  step_ = step;
  span_start_ = kUnknown;
}

std::vector<Status> TrackerFeed::close(const std::string& verdict, const std::string& report, bool succeeded,
                                       Duration timeout) {
  flush();
  if (time_ <= 0) {
    time_ = unix_seconds();
  }
  std::vector<Status> outcomes;
  for (const auto& tracker : trackers_) {
    tracker->conclude(time_, std::max<int64_t>(step_, 0), verdict, report);
    outcomes.push_back(tracker->close(succeeded, timeout));
  }
  return outcomes;
}

}  // namespace gpusleuth
