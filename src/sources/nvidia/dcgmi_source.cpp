#include "sources/nvidia/dcgmi_source.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <map>

#include "base/system/child_process.hpp"
#include "base/system/fd.hpp"
#include "base/system/pipe.hpp"
#include "base/text.hpp"
#include "formats/metrics/dcgmi.hpp"

namespace gpusleuth {
namespace {

// DCGM refuses the whole list if a GPU lacks one field, so after a refusal the next list is tried.
constexpr auto kFieldLists =
    std::to_array<std::string_view>({"55,1001,1002,1003,1004,1005,1006,1007,1008,1009,1010,1011,1012",
                                     "55,1001,1002,1003,1004,1005,1009,1010", "55,1001,1004,1005"});
constexpr Duration kRetry = 10s;
constexpr Duration kLongestSilence = 30s;
constexpr size_t kLongestLine = 4096;

bool needs_dcgm(const Gpu& gpu) {
  return gpu.identity.vendor == Vendor::nvidia && gpu.state == GpuState::up && !gpu.identity.profiles_itself;
}

// In a container DCGM may number the GPUs differently than we do, but the minor number is the same for both.
bool is_gpu_of_row(const Gpu& gpu, const DmonRow& row, unsigned dcgm_index) {
  const auto theirs = row.readings.get(Field::minor_number);
  const auto ours = gpu.readings.get(Field::minor_number);
  if (theirs && ours) {
    return theirs == ours;
  }
  return gpu.vendor_index == dcgm_index;
}

// DCGM's values replace NVML's, since its PCIe figures span the interval and NVML's only 20 ms of it.
template <class GpuOrInstance>
void overlay_row(const DmonRow& row, TimePoint time, GpuOrInstance& device) {
  Readings merged = row.readings;
  merged.fill_from(device.readings);
  device.readings = merged;
  device.read_times.note(row.readings, time);
}

class DcgmiSource final : public Source {
 public:
  explicit DcgmiSource(Duration tick) : tick_(tick) {}

  void begin(TimePoint /*tick*/) override {}

  // Waits only for the first rows; after that they are there by the time they are wanted.
  void wait(TimePoint deadline) override {
    for (read_output(); child_ && rows_.empty() && Clock::now() < deadline; read_output()) {
      pollfd watched{output_.get(), POLLIN};
      poll(&watched, 1, milliseconds_until(deadline));
    }
  }

  void contribute(Frame& frame) override {
    retarget(frame);
    if (child_ && Clock::now() - last_output_ > kLongestSilence) {
      fail_with("dcgmi has printed nothing for 30 s");
    }
    if (!child_ && !targets_.empty() && Clock::now() >= next_start_) {
      start(has_instances_);
    }
    bool fresh = false;
    for (const auto& [entity, row] : rows_) {
      if (Clock::now() - row.time <= (2 * tick_) + 1s && merge(row.row, row.time, frame)) {
        fresh = true;
      }
    }
    if (fresh) {
      status_ = {status_.name, SourceState::up};
    } else if (!rows_.empty()) {
      status_ = {status_.name, SourceState::down, "dcgmi gives no fresh readings"};
    }
    frame.sources.push_back(status_);
  }

  void set_released(bool released) override {
    if (released) {
      stop();
    }
  }

  bool holds_devices() override { return child_ || killed_children_.count_unreaped() > 0; }

  double child_cpu_seconds() override {
    double seconds = killed_children_.cpu_seconds();
    if (child_) {
      seconds += child_->cpu_seconds();
    }
    return seconds;
  }

 private:
  struct TimedRow {
    DmonRow row;
    TimePoint time;
  };

  // Starts afresh when the GPUs that need DCGM, or their instances, change.
  void retarget(const Frame& frame) {
    std::vector<std::string> targets;
    std::string layout;
    for (const Gpu& gpu : frame.gpus) {
      if (needs_dcgm(gpu)) {
        targets.push_back(std::to_string(gpu.vendor_index));
        for (const GpuInstance& instance : gpu.instances) {
          layout += fmt::format("{}/{} ", instance.id, instance.uuid);
        }
      }
    }
    killed_children_.count_unreaped();  // reaps those that have ended
    if (targets != targets_ || layout != layout_) {
      stop();
      next_start_ = {};
      status_ = {status_.name};
    }
    if (targets.empty()) {
      status_ = {status_.name, SourceState::absent, "no GPU needs it"};
    }
    has_instances_ = !layout.empty();
    targets_ = std::move(targets);
    layout_ = std::move(layout);
  }

  // DCGM numbers MIG instances in its own way, so where there are any it is asked for them first.
  void start(bool discover) {
    std::vector<std::string> command{"dcgmi", "discovery", "-c"};
    if (discover) {
      instances_.clear();
    } else {
      std::vector<std::string> entities = targets_;
      for (const DcgmInstance& instance : instances_) {
        if (has_instances_ && std::ranges::count(targets_, std::to_string(instance.gpu)) > 0) {
          entities.push_back(fmt::format("i:{}", instance.entity));
        }
      }
      command = {"dcgmi", "dmon",
                 "-e",    std::string(kFieldLists.at(field_list_)),
                 "-d",    std::to_string(tick_ / 1ms),
                 "-i",    join(entities, ",")};
    }
    auto ends = make_pipe();
    if (!ends) {
      fail_with(ends.error().message);
      return;
    }
    output_ = std::move(ends->reader);
    fcntl(output_.get(), F_SETFL, O_NONBLOCK);
    auto child = ChildProcess::start("dcgmi", command, {.output = ends->writer.get(), .error = ends->writer.get()});
    if (!child) {
      fail_with(child.error().message);
      return;
    }
    child_ = std::move(*child);
    discovering_ = discover;
    last_output_ = Clock::now();
    last_error_line_.clear();
  }

  void read_output() {
    std::array<char, 4096> buffer{};
    for (int reads = 0; child_ && reads < 64; ++reads) {
      const ssize_t size = read(output_.get(), buffer.data(), buffer.size());
      if (size < 0) {
        return;
      }
      if (size == 0) {
        ended();
        continue;
      }
      last_output_ = Clock::now();
      for (const char c : std::string_view(buffer.data(), static_cast<size_t>(size))) {
        if (c == '\n') {
          parse_line(std::exchange(partial_, {}));
        } else if (partial_.size() < kLongestLine) {
          partial_ += c;
        }
      }
    }
  }

  void parse_line(std::string_view line) {
    if (const auto instance = parse_dcgm_instance(line)) {
      instances_.push_back(*instance);
    } else if (const auto row = parser_.feed(line)) {
      rows_.insert_or_assign(std::pair(row->is_instance, row->entity), TimedRow{*row, Clock::now()});
    } else if (contains(lower_case(line), "error")) {
      last_error_line_ = trim(line);
    }
  }

  void ended() {
    const bool refused = rows_.empty();
    stop();
    if (discovering_) {
      start(false);
    } else if (refused && field_list_ + 1 < kFieldLists.size()) {
      ++field_list_;
      start(false);
    } else {
      field_list_ = 0;
      std::string message = "dcgmi dmon ended";
      if (!last_error_line_.empty()) {
        message += ": " + last_error_line_;
      }
      fail_with(std::move(message));
    }
  }

  void stop() {
    if (child_) {
      killed_children_.kill_and_keep(std::move(*child_));
      child_.reset();
    }
    rows_.clear();
    partial_.clear();
  }

  void fail_with(std::string message) {
    stop();
    status_ = {status_.name, SourceState::down, std::move(message)};
    next_start_ = Clock::now() + kRetry;
  }

  // Adds the row to its GPU or MIG instance in the frame. Returns false if the frame has no such one.
  bool merge(const DmonRow& row, TimePoint time, Frame& frame) const {
    const auto known = std::ranges::find(instances_, row.entity, &DcgmInstance::entity);
    if (row.is_instance && known == instances_.end()) {
      return false;
    }
    const unsigned dcgm_index = row.is_instance ? known->gpu : row.entity;
    const auto gpu = std::ranges::find_if(frame.gpus, [&](const Gpu& candidate) {
      return needs_dcgm(candidate) && is_gpu_of_row(candidate, row, dcgm_index);
    });
    if (gpu == frame.gpus.end()) {
      return false;
    }
    if (!row.is_instance) {
      overlay_row(row, time, *gpu);
      return true;
    }
    const auto instance = std::ranges::find(gpu->instances, known->instance_id, &GpuInstance::id);
    if (instance == gpu->instances.end()) {
      return false;
    }
    overlay_row(row, time, *instance);
    return true;
  }

  Duration tick_;
  SourceStatus status_{"dcgmi"};
  std::vector<std::string> targets_;
  std::string layout_;
  bool has_instances_ = false;
  size_t field_list_ = 0;
  TimePoint next_start_;

  std::optional<ChildProcess> child_;
  ChildReaper killed_children_;
  Fd output_;
  bool discovering_ = false;
  TimePoint last_output_;
  std::string partial_;
  std::string last_error_line_;
  DmonParser parser_;
  std::vector<DcgmInstance> instances_;
  std::map<std::pair<bool, unsigned>, TimedRow> rows_;
};

}  // namespace

std::unique_ptr<Source> make_dcgmi_source(Duration tick) { return std::make_unique<DcgmiSource>(tick); }

}  // namespace gpusleuth
