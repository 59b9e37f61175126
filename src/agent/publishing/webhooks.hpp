#pragma once

#include <map>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "model/readings/metric.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

Status check_webhook(std::string_view url);

// Tells each watch group's webhook of its violations, in order and with retries. No caller waits for a server.
class Webhooks {
 public:
  Webhooks(std::string host, std::string agent_url) : host_(std::move(host)), agent_url_(std::move(agent_url)) {}

  // A group that goes keeps its hook, for its last words.
  void set_groups(std::span<const WatchGroup> groups);

  void send(const Violation& change);
  void add_samples(Samples& samples) const;

 private:
  struct Outbox;

  std::string host_;
  std::string agent_url_;
  std::map<std::string, std::shared_ptr<Outbox>> outboxes_;  // by group
};

}  // namespace gpusleuth
