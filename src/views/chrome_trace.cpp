#include <map>
#include <set>
#include <unordered_set>

#include "base/text.hpp"
#include "model/reports/json_keys.hpp"
#include "views/exports.hpp"
#include "views/nested_spans.hpp"

namespace gpusleuth::views {
namespace {

using analysis::HostView;
using Json = nlohmann::ordered_json;

std::string_view category_of(ProfileName::Kind kind) {
  switch (kind) {
    case ProfileName::Kind::python:
    case ProfileName::Kind::statement:
      return "python_function";
    case ProfileName::Kind::operation:
      return "cpu_op";
    case ProfileName::Kind::gpu_call:
      return "cuda_runtime";
    default:
      return "user_annotation";
  }
}

std::string_view category_of(GpuActivity::Kind kind) {
  switch (kind) {
    case GpuActivity::Kind::kernel:
      return "kernel";
    case GpuActivity::Kind::memset:
      return "gpu_memset";
    default:
      return "gpu_memcpy";
  }
}

std::string format_microseconds(Nanoseconds time) { return fmt::format("{}.{:03}", time / 1000, time % 1000); }

// Ranks often each call their GPU 0, and a reader would take those for one. They are then numbered through.
std::map<const GpuTimeline*, unsigned> number_gpus(const Alignment& job) {
  std::map<const GpuTimeline*, unsigned> own;
  std::map<const GpuTimeline*, unsigned> in_order;
  std::set<unsigned> indexes;
  for (const Alignment::Part& part : job.parts) {
    for (const GpuTimeline& gpu : part.profile->gpus) {
      in_order.emplace(&gpu, own.size());
      own.emplace(&gpu, gpu.index);
      indexes.insert(gpu.index);
    }
  }
  if (indexes.size() == own.size()) {
    return own;
  }
  return in_order;
}

// The keys before the events.
Json describe_job(const Alignment& job, const std::map<const GpuTimeline*, unsigned>& devices) {
  Json head{{"schemaVersion", 1}, {"deviceProperties", Json::array()}};
  for (const Alignment::Part& part : job.parts) {
    for (const GpuTimeline& gpu : part.profile->gpus) {
      head["deviceProperties"].push_back({{"id", devices.at(&gpu)},
                                          {"name", gpu.model},
                                          {"numSms", gpu.multiprocessors},
                                          {"computeMajor", gpu.compute_major}});
    }
  }
  if (job.parts.size() == 1 && job.parts.front().profile->rank) {
    head["distributedInfo"]["rank"] = *job.parts.front().profile->rank;
  }
  return head;
}

// Writes the events of the file. It gives each of Perfetto's processes and threads a number of its own.
class EventList {
 public:
  struct Track {
    unsigned process = 0;
    unsigned thread = 0;
  };

  explicit EventList(const TextSink& sink) : sink_(sink) {}

  unsigned add_process(const std::string& name) {
    ++last_number_;
    add_name("process_name", {last_number_, last_number_}, name);
    return last_number_;
  }

  Track add_track(unsigned process, const std::string& name) {
    const Track track{process, ++last_number_};
    add_name("thread_name", track, name);
    return track;
  }

  // `name` is in quotes, and `more` is empty or starts with a comma.
  void add_slice(Track track, std::string_view category, std::string_view name, Interval time, std::string_view more) {
    add(fmt::format(R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{},"dur":{}{}}})", category, name,
                    track.process, track.thread, format_microseconds(time.start), format_microseconds(time.length()),
                    more));
  }

 private:
  void add_name(std::string_view kind, Track track, const std::string& name) {
    add(compact_json(
        {{"ph", "M"}, {"name", kind}, {"pid", track.process}, {"tid", track.thread}, {"args", {{"name", name}}}}));
  }

  void add(std::string_view event) {
    sink_(std::exchange(separator_, ",\n"));
    sink_(event);
  }

  const TextSink& sink_;
  std::string_view separator_ = "\n";
  unsigned last_number_ = 0;
};

// Writes the GPUs and threads of one profile.
class ProfileWriter {
 public:
  // `processes_before` counts those of the profiles that have been written.
  ProfileWriter(const Alignment::Part& part, EventList& events, uint64_t& processes_before)
      : part_(part), host_(*part.profile), events_(events), processes_before_(processes_before) {
    for (const ProfileName& name : part.profile->names) {
      quoted_names_.push_back(compact_json(name.text));
    }
  }

  void write_gpu(const GpuTimeline& gpu, unsigned device) {
    // Perfetto puts the process's number behind the name.
    const unsigned process = events_.add_process(fmt::format("{} (GPU {})", part_.title, gpu.index));
    const std::vector<uint32_t> rows = rows_of(host_, gpu);
    std::map<std::pair<GpuWork, uint32_t>, EventList::Track> tracks;
    for (size_t at = 0; at < rows.size(); ++at) {
      tracks.try_emplace({work_of(host_, gpu.activities[at]), rows[at]});
    }
    for (auto& [key, track] : tracks) {
      track = events_.add_track(process, std::string(kGpuWorkNames.at(static_cast<size_t>(key.first))));
    }
    for (size_t at = 0; at < rows.size(); ++at) {
      const GpuActivity& activity = gpu.activities[at];
      events_.add_slice(tracks.at({work_of(host_, activity), rows[at]}), category_of(activity.kind), name_of(activity),
                        {activity.start - part_.origin, activity.end - part_.origin}, details_of(activity, device));
    }
  }

  // Call it after write_gpu() for all GPUs, which notes the calls that get an arrow.
  void write_threads() {
    std::map<uint32_t, unsigned> processes;
    for (size_t place = 0; place < part_.profile->threads.size(); ++place) {
      const HostThread& thread = part_.profile->threads[place];
      if (!processes.contains(thread.process)) {
        processes[thread.process] = events_.add_process(part_.title + " (host)");
      }
      const EventList::Track track = events_.add_track(
          processes[thread.process], std::string(kThreadRoleNames.at(static_cast<size_t>(role_of(host_, place)))));
      for (const auto& [span, depth] : nest_spans(*part_.profile, thread)) {
        events_.add_slice(track, category_of(part_.profile->names[span.name].kind), quoted_names_[span.name],
                          {span.start - part_.origin, span.end - part_.origin}, details_of(span, thread.process));
      }
    }
  }

 private:
  // Each process counts its calls by itself, and in the file they must differ.
  uint64_t correlation_in_file(uint32_t process, uint32_t correlation) {
    constexpr uint64_t kCallsOfProcess = 100'000'000;
    const auto [entry, is_new] = first_correlations_.try_emplace(process, processes_before_ * kCallsOfProcess);
    if (is_new) {
      ++processes_before_;
    }
    return entry->second + correlation;
  }

  // The format tells a copy's kind by its name, and Nsight's names do not.
  [[nodiscard]] std::string_view name_of(const GpuActivity& activity) const {
    if (part_.profile->names[activity.name].text == "Memcpy") {
      if (activity.kind == GpuActivity::Kind::pageable_copy) {
        return R"json("Memcpy HtoD or DtoH (Pageable)")json";
      }
      if (activity.kind == GpuActivity::Kind::host_copy) {
        return R"("Memcpy HtoD or DtoH")";
      }
    }
    return quoted_names_[activity.name];
  }

  std::string details_of(const GpuActivity& activity, unsigned device) {
    std::string arguments = fmt::format(R"("device":{})", device);
    std::string arrow;
    // A profile keeps only the products of the three sizes, and only up to what their types hold.
    if (activity.blocks > 0 && activity.blocks < UINT16_MAX) {
      arguments += fmt::format(R"(,"grid":[{},1,1])", activity.blocks);
    }
    if (activity.block_threads > 0 && activity.block_threads < UINT8_MAX) {
      arguments += fmt::format(R"(,"block":[{},1,1])", activity.block_threads);
    }
    if (const auto launch = host_.launch_of(activity)) {
      const uint64_t correlation = correlation_in_file(activity.process, activity.correlation);
      arguments += fmt::format(R"(,"correlation":{})", correlation);
      if (launch->call->start < activity.start) {
        arrow = fmt::format(R"(,"bind_id":{},"flow_in":true)", correlation);
        with_arrows_.insert(correlation);
      }
    }
    return fmt::format(R"({},"args":{{{}}})", arrow, arguments);
  }

  std::string details_of(const HostSpan& span, uint32_t process) {
    if (span.correlation == 0) {
      return {};
    }
    const uint64_t correlation = correlation_in_file(process, span.correlation);
    std::string arrow;
    if (with_arrows_.erase(correlation) > 0) {
      arrow = fmt::format(R"(,"bind_id":{},"flow_out":true)", correlation);
    }
    return fmt::format(R"({},"args":{{"correlation":{}}})", arrow, correlation);
  }

  const Alignment::Part& part_;
  HostView host_;
  EventList& events_;
  uint64_t& processes_before_;
  std::vector<std::string> quoted_names_;
  std::map<uint32_t, uint64_t> first_correlations_;  // by process
  std::unordered_set<uint64_t> with_arrows_;         // the calls from which an arrow leads to the GPU
};

}  // namespace

void write_chrome_trace(const Alignment& job, const TextSink& sink) {
  const std::map<const GpuTimeline*, unsigned> devices = number_gpus(job);
  std::string head = compact_json(describe_job(job, devices));
  head.back() = ',';
  sink(head + R"("traceEvents":[)");
  EventList events(sink);
  uint64_t processes = 0;
  for (const Alignment::Part& part : job.parts) {
    ProfileWriter writer(part, events, processes);
    for (const GpuTimeline& gpu : part.profile->gpus) {
      writer.write_gpu(gpu, devices.at(&gpu));
    }
    writer.write_threads();
  }
  sink("\n]}\n");
}

}  // namespace gpusleuth::views
