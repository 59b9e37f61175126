#include "cli/serve/reloader.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "cli/serve/counter_source.hpp"

namespace gpusleuth {
namespace {

constexpr Duration kPollPeriod = 1s;
constexpr Duration kSettleTime = 200ms;

// We compare contents, because editors and Kubernetes replace a file in ways that keep its time or break an inotify
// watch.
SettingsFiles reread(SettingsFiles files) {
  for (auto& [file, content] : files) {
    // A pipe can be read only once.
    if (struct stat status{}; stat(file.c_str(), &status) != 0 || S_ISREG(status.st_mode)) {
      content = read_file(file, kLargestSettingsFile).value_or("");
    }
  }
  return files;
}

void note_what_needs_a_restart(const Options& running, const Options& wanted) {
  Options all = wanted;
  all.insert(running.begin(), running.end());
  for (const auto& [name, value] : all) {
    if (name != "collectors" && option_text(running, name) != option_text(wanted, name)) {
      log::notice("{} has changed, which takes effect at the next start", value.origin);
    }
  }
}

}  // namespace

class Reloader::Watcher {
 public:
  Watcher(Options given, const ServeSettings& running, Agent& agent)
      : given_(std::move(given)),
        running_(running.options),
        tick_(running.sampling.tick()),
        files_(running.files),
        agent_(&agent) {}

  void run() {
    while (const auto requested = wait(files_.empty() ? 24h : kPollPeriod)) {
      SettingsFiles seen = reread(files_);
      if (!*requested && seen == files_) {
        continue;
      }
      // A file that is still being written would load as a shorter list.
      if (!*requested) {
        std::this_thread::sleep_for(kSettleTime);
      }
      if (*requested || reread(files_) == seen) {
        files_ = std::move(seen);
        reload();
      }
    }
  }

  void request() {
    const std::lock_guard lock(mutex_);
    requested_ = true;
    changed_.notify_one();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    agent_ = nullptr;
    changed_.notify_one();
  }

 private:
  // Whether a reload was requested; nothing once stopped.
  std::optional<bool> wait(Duration timeout) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, timeout, [&] { return requested_ || agent_ == nullptr; });
    if (agent_ == nullptr) {
      return std::nullopt;
    }
    return std::exchange(requested_, false);
  }

  void reload() {
    auto settings = resolve_serve_settings(given_);
    const std::lock_guard lock(mutex_);
    if (agent_ == nullptr) {
      return;
    }
    if (!settings) {
      log::error("{}; the old settings stay in force", settings.error().message);
      agent_->note_failed_reload();
      return;
    }
    std::ranges::for_each(settings->notices, [](const std::string& notice) { log::notice("{}", notice); });
    note_what_needs_a_restart(running_, settings->options);
    log::info("Reloaded: {} fields", settings->scrape.counters.size());
    files_ = settings->files;
    if (settings->sampling.tick() < tick_) {
      log::notice("a watch group's shorter interval takes effect at the next start");
    }
    agent_->reload(std::move(settings->scrape.counters), std::move(settings->sampling.groups));
  }

  const Options given_;
  const Options running_;
  const Duration tick_;
  SettingsFiles files_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Agent* agent_;
  bool requested_ = false;
};

Reloader::Reloader(Options given, const ServeSettings& running, Agent& agent)
    : watcher_(std::make_shared<Watcher>(std::move(given), running, agent)) {
  std::thread([watcher = watcher_] { watcher->run(); }).detach();
}

Reloader::~Reloader() { watcher_->stop(); }

void Reloader::request() { watcher_->request(); }

}  // namespace gpusleuth
