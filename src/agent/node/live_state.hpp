#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "agent/billing/bill_keeper.hpp"
#include "agent/publishing/frame_publisher.hpp"
#include "analysis/cost/cost_meter.hpp"
#include "analysis/tracks/latest_values.hpp"
#include "diagnosis/episode_log.hpp"
#include "model/readings/chart_data.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {

// Holds the node's recent readings, findings and cost for the page and `top`, and passes them on to the history, the
// bill and Kafka. One thread writes to it, and any may call the const methods. The readers do the work, so an agent
// that nobody looks at pays almost nothing.
class LiveState {
 public:
  struct Settings {
    Origin origin;
    Prices prices;
    std::optional<Recorder::Settings> history;              // absent to keep none
    std::function<ProcessName(unsigned pid)> name_process;  // may be empty; it is called on the readers' threads
    std::shared_ptr<KafkaProducer> kafka;                   // null without --kafka
    std::optional<std::string> bill_stem;                   // as BillKeeper takes it; without one no bill is kept
  };

  explicit LiveState(Settings settings);

  // Adds one entity's readings. Points come in order of time.
  void observe(const Point& point);

  // Adds what points do not hold: the processes and the sources' states. Call it after the frame's points.
  void observe(const Frame& frame);

  // Records that the clock was set ahead by this much, or back. Call it before the first point with the new time.
  void note_clock_step(double seconds);

  // Sets the findings as of `time`, in Unix seconds. `analysis` is null while nothing can be judged.
  void set_analysis(std::shared_ptr<const Analysis> analysis, double time);

  // Records whether a replay has reached its end.
  void set_ended(bool ended) { ended_ = ended; }

  // Null without --kafka.
  [[nodiscard]] FramePublisher* publisher() const { return publisher_.get(); }

  // Adds the series about cost, the bill and Kafka.
  void add_samples(Frame& frame) const;

  // Returns the findings of the latest report, without the names of processes.
  [[nodiscard]] std::vector<Finding> public_findings() const;

  // Returns the bill by month; for a replay, that of its analysis. It may wait for the disk.
  [[nodiscard]] MonthlyBill bill() const;

  // Returns the present state. It may wait for a directory server to name users.
  [[nodiscard]] NodeView view() const;

  // Returns the charts' data between two Unix times, in at most that many steps. It may read the history from disk.
  [[nodiscard]] ChartData timeline(double from, double to, size_t most_steps) const;

  // Writes what is left of the history, the frames and the bill.
  void close();

 private:
  // Consecutive points during which the entity's description stayed the same.
  struct PointRun {
    EntityPointer entity;
    std::deque<ChartPoint> points;
  };

  // The recent readings of one GPU, disk or host.
  struct EntityReadings {
    EntityPointer entity;
    double time = 0;  // of the latest point
    LatestValues latest;
    std::deque<PointRun> recent;  // the history may not hold these yet
    size_t count = 0;             // of the points in `recent`
  };
  struct GpuUsers {
    std::vector<NodeView::Process> processes;
    std::vector<std::string> jobs;
  };

  // The history's thread restores the episodes, and may outlive this object.
  struct SharedEpisodes {
    std::mutex mutex;
    EpisodeLog log;
  };
  using Key = std::pair<EntityKind, std::string>;

  [[nodiscard]] std::unique_ptr<Recorder> open_history() const;
  void add_bill_series(Frame& frame) const;
  [[nodiscard]] std::vector<EpisodeRecord> marks() const;
  void save_episodes(std::vector<EpisodeRecord> marks) const;
  [[nodiscard]] NodeView::Card card_of(const EntityReadings& gpu, const Values& values, const CostMeter& costs) const;
  Status read_history(double from, double to, const std::map<Key, double>& recent_from, ChartDataBuilder& maker) const;

  const Settings settings_;
  const std::shared_ptr<SharedEpisodes> episodes_ = std::make_shared<SharedEpisodes>();
  const std::unique_ptr<Recorder> history_;
  const std::unique_ptr<FramePublisher> publisher_;
  const std::unique_ptr<BillKeeper> bill_;

  std::atomic<bool> ended_ = false;

  mutable std::mutex mutex_;
  double started_ = kUnknown;
  double time_ = 0;
  std::map<Key, EntityReadings> entities_;
  std::map<std::string, GpuUsers> users_;  // by a GPU's name
  std::vector<SourceStatus> sources_;
  std::shared_ptr<const Analysis> analysis_;
  CostMeter costs_;
};

}  // namespace gpusleuth
