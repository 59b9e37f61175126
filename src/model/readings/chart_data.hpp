#pragma once

// The data of the charts: readings thinned out to one value, or none, for each step of time.

#include <span>
#include <vector>

#include "model/readings/series.hpp"

namespace gpusleuth {

// A signal that the charts show.
struct Charted {
  Signal signal;
  std::string_view key;  // in JSON
  double factor = 1;     // to the unit of that key
  int decimals = 0;
  bool peak = false;  // a step shows its highest value, not the mean
};

// Where signals share a key, the chart shows the first that has a value. The rows are sorted by the kind of entity.
inline constexpr auto kCharted = std::to_array<Charted>({
    {Signal::graphics_active, "utilization", 100},
    {Signal::gpu_util, "utilization"},
    {Signal::sm_active, "sm_active", 100},
    {Signal::tensor_active, "tensor_active", 100},
    {Signal::fb_used, "memory_used", 1, 0, true},
    {Signal::power, "power"},
    {Signal::gpu_temp, "temperature", 1, 0, true},
    {Signal::sm_clock, "clock"},
    {Signal::cpu_busy, "cpu", 100, 1},
    {Signal::cpu_iowait, "iowait", 100, 1},
    {Signal::network_rx_bytes, "network_in"},
    {Signal::network_tx_bytes, "network_out"},
    {Signal::rdma_bytes, "rdma"},
    {Signal::disk_read_bytes, "disk_read"},
    {Signal::disk_write_bytes, "disk_write"},
    {Signal::job_cores, "job_cores", 1, 2},
});

// Returns the rows of kCharted for one kind of entity.
std::span<const Charted> charted(EntityKind kind);
bool is_charted(Signal signal);

// A point reduced to what the charts show, which takes a tenth of the room.
struct ChartPoint {
  static constexpr size_t kMostValues = 8;

  static ChartPoint of(const Point& point);

  double time = 0;                          // Unix seconds
  std::array<float, kMostValues> values{};  // in the order of charted()
};

// The finished data of a report's charts. Times are Unix seconds.
struct ChartData {
  // A span in which a GPU worked for one job.
  struct JobPeriod {
    std::string workload;
    double start = 0;
    double end = 0;
  };
  struct Track {
    Entity entity;  // a GPU, a job, or a host with its busiest disk
    std::vector<JobPeriod> periods;
    std::map<std::string_view, std::vector<float>> columns;  // by key; NaN is a gap
  };

  double start = 0;
  double step = 1;  // in seconds
  size_t size = 0;  // the length of every column
  std::vector<Track> tracks;
  std::string problem;  // a sentence on what is left out; empty if nothing is
};

// Collects points into ChartData. Its memory is bounded, however many points it gets. It is for one thread.
class ChartDataBuilder {
 public:
  // For a span that is not known beforehand. The step doubles as time passes and as GPUs appear, so that many hosts
  // fit.
  ChartDataBuilder() = default;

  // For a fixed span, outside of which points are ignored. Steps are whole multiples from the epoch, so that a chart
  // that scrolls does not flicker.
  ChartDataBuilder(double from, double to, size_t most_steps);

  // Each entity's points must come in order of time.
  void observe(const Point& point);

  void observe(const Entity& entity, std::span<const ChartPoint> points);

  [[nodiscard]] double start() const { return start_; }
  void note_problem(std::string text) { problem_ = std::move(text); }

  // With `silent_disks_are_idle`, a disk without readings counts as idle while its host has readings. That is right for
  // our own recordings, which leave idle disks out. Another tool's log may simply not cover that time.
  [[nodiscard]] ChartData make(bool silent_disks_are_idle) const;

 private:
  struct Cell {
    float total = 0;  // or the peak
    float count = 0;
  };
  struct Row {
    Entity entity;
    std::vector<ChartData::JobPeriod> periods;
    std::array<std::vector<Cell>, ChartPoint::kMostValues> cells;
  };

  // Returns null if there is no room for another row.
  Row* row_of(const Entity& entity);
  // Halves the number of steps, to make room for more rows.
  void halve_capacity();
  // Doubles the step, and merges the cells in pairs.
  void widen();
  [[nodiscard]] std::vector<float> column(const Row& row, size_t slot, size_t size) const;
  void add_disks(const Row& host, bool silent_disks_are_idle, size_t size, ChartData::Track& track) const;

  bool grows_ = true;
  double start_ = kUnknown;
  double step_ = 0.125;
  size_t capacity_ = 1024;
  size_t used_ = 0;
  std::string problem_;
  std::map<std::tuple<EntityKind, std::string, std::string>, Row, std::less<>> rows_;
};

// The order in which entities are listed: by host, then by number, so 2 before 10, and an instance after its GPU.
bool is_listed_before(const Entity& one, const Entity& other);

}  // namespace gpusleuth
