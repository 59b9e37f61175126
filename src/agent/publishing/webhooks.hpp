#pragma once

#include <map>
#include <memory>
#include <span>

#include "base/error.hpp"
#include "model/readings/metric.hpp"
#include "model/readings/watch_group.hpp"

namespace gpusleuth {

// Fails if the text is not a URL that messages can be sent to. It makes no connection.
Status check_webhook(std::string_view url);

// Posts each watch group's violations to its webhook, in order and with retries. It is for one thread, which never
// waits for a server.
class Webhooks {
 public:
  Webhooks(std::string host, std::string agent_url) : host_(std::move(host)), agent_url_(std::move(agent_url)) {}

  // A group that is no longer listed keeps its webhook, so that the end of its violations can still be sent.
  void set_groups(std::span<const WatchGroup> groups);

  // Queues a message. It does nothing if the group has no webhook.
  void send(const Violation& change);

  // Adds each group's count of messages that were not delivered.
  void add_samples(Samples& samples) const;

 private:
  struct Outbox;

  std::string host_;
  std::string agent_url_;
  std::map<std::string, std::shared_ptr<Outbox>> outboxes_;  // by group
};

}  // namespace gpusleuth
