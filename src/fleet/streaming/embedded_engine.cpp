#include "fleet/streaming/embedded_engine.hpp"

namespace gpusleuth::fleet {

Result<int64_t> EmbeddedEngine::observe(std::string_view bytes, int64_t now_ms) {
  constexpr int64_t kFurthestAheadMs = 300'000;
  if (const Status read = decode_head(bytes, frame_); !read) {
    return fail(read.error());
  }
  if (frame_.time_ms < done_ms_) {
    return fail("a frame of {} is late", frame_.host);
  }
  if (frame_.time_ms > now_ms + kFurthestAheadMs) {
    return fail("a frame of {} is from the future", frame_.host);
  }
  HostMonitor& host = hosts_.try_emplace(frame_.host, frame_.host).first->second;
  if (!host.is_new(frame_.time_ms)) {
    return frame_.time_ms;
  }
  return host.read_body(bytes, frame_).map([&] {
    if (host.open_end_ms() != 0 && frame_.time_ms >= host.open_end_ms()) {
      close(host);
    }
    host.observe(frame_, sink_);
    return frame_.time_ms;
  });
}

void EmbeddedEngine::close(HostMonitor& host) {
  auto& of_period = parts_[host.open_end_ms()];
  for (auto& [job_step, part] : host.close(sink_)) {
    of_period[job_step].push_back(std::move(part));
  }
}

void EmbeddedEngine::advance(int64_t until_ms) {
  const int64_t end_ms = until_ms / kPeriodMs * kPeriodMs;
  if (end_ms <= done_ms_) {
    return;
  }
  done_ms_ = end_ms;
  for (auto& [name, host] : hosts_) {
    if (host.open_end_ms() != 0 && host.open_end_ms() <= end_ms) {
      close(host);
    }
    if (host.open_end_ms() == 0) {
      host.catch_up(end_ms, sink_);
    }
  }
  std::erase_if(hosts_, [](const auto& entry) { return entry.second.wake_ms() == 0; });
  for (; !parts_.empty() && parts_.begin()->first <= end_ms; parts_.erase(parts_.begin())) {
    for (auto& [job_step, parts] : parts_.begin()->second) {
      jobs_.try_emplace(job_step, job_step).first->second.observe(std::move(parts), parts_.begin()->first, sink_);
    }
  }
  for (auto& [job_step, job] : jobs_) {
    job.catch_up(end_ms, sink_);
  }
  std::erase_if(jobs_, [](const auto& entry) { return entry.second.wake_ms() == 0; });
}

size_t EmbeddedEngine::saved_size() const {
  size_t size = 0;
  for (const auto& [name, host] : hosts_) {
    size += host.save().size();
  }
  for (const auto& [job_step, job] : jobs_) {
    size += job.save().size();
  }
  return size;
}

}  // namespace gpusleuth::fleet
