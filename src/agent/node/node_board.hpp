#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "agent/billing/bill_keeper.hpp"
#include "agent/publishing/frame_publisher.hpp"
#include "analysis/cost/cost_meter.hpp"
#include "analysis/tracks/latest_values.hpp"
#include "diagnosis/episode_log.hpp"
#include "model/readings/timeline.hpp"
#include "store/recording/recording.hpp"

namespace gpusleuth {

// Where the sampling thread leaves what the page and top show. Safe from any thread. Its readers do the work, so an
// agent that nobody looks at pays almost nothing.
class NodeBoard {
 public:
  struct Settings {
    Origin origin;
    Prices prices;
    std::optional<Recorder::Settings> history;
    std::function<ProcessName(unsigned pid)> name_process;
    std::shared_ptr<KafkaProducer> kafka;
    std::optional<std::string> bill_stem;  // as BillKeeper takes it; without one no bill is kept
  };

  explicit NodeBoard(Settings settings);

  void observe(const Point& point);

  // After the frame's points: what they do not hold.
  void observe(const Frame& frame);

  // Before the first point by the new clock.
  void note_clock_step(double seconds);

  // Null while nothing can be judged.
  void set_analysis(std::shared_ptr<const Analysis> analysis, double time);

  // Of a replay.
  void set_ended(bool ended) { ended_ = ended; }

  // Null without --kafka.
  [[nodiscard]] FramePublisher* publisher() const { return publisher_.get(); }

  void add_samples(Frame& frame) const;

  // Those of the latest report, without the names of processes.
  [[nodiscard]] std::vector<Finding> public_findings() const;

  // A replay's is that of its analysis. It may wait for the disk.
  [[nodiscard]] MonthlyBill bill() const;

  [[nodiscard]] NodeView view() const;
  [[nodiscard]] Timeline timeline(double from, double to, size_t most_steps) const;

  // Writes what is left of the history, the frames and the bill.
  void close();

 private:
  struct Stretch {
    EntityPointer entity;
    std::deque<ChartPoint> points;
  };
  struct Followed {
    EntityPointer entity;
    double time = 0;
    LatestValues latest;
    std::deque<Stretch> recent;  // which the history may not hold yet, if there is one
    size_t count = 0;
  };
  struct Users {
    std::vector<NodeView::Process> processes;
    std::vector<std::string> jobs;
  };
  // The history's thread restores them, and may outlive the board.
  struct SharedEpisodes {
    std::mutex mutex;
    EpisodeLog log;
  };
  using Key = std::pair<EntityKind, std::string>;

  [[nodiscard]] std::unique_ptr<Recorder> open_history() const;
  [[nodiscard]] std::vector<Mark> marks() const;
  void keep(std::vector<Mark> marks) const;
  [[nodiscard]] NodeView::Card card_of(const Followed& gpu, const Values& values, const CostMeter& costs) const;
  Status read_history(double from, double to, const std::map<Key, double>& recent_from, TimelineMaker& maker) const;

  const Settings settings_;
  const std::shared_ptr<SharedEpisodes> episodes_ = std::make_shared<SharedEpisodes>();
  const std::unique_ptr<Recorder> history_;
  const std::unique_ptr<FramePublisher> publisher_;
  const std::unique_ptr<BillKeeper> bill_;

  std::atomic<bool> ended_ = false;

  mutable std::mutex mutex_;
  double started_ = kUnknown;
  double time_ = 0;
  std::map<Key, Followed> followed_;
  std::map<std::string, Users> users_;  // by a GPU's name
  std::vector<SourceStatus> sources_;
  std::shared_ptr<const Analysis> analysis_;
  CostMeter costs_;
};

}  // namespace gpusleuth
