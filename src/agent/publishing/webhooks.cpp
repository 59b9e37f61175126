#include "agent/publishing/webhooks.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "base/log.hpp"
#include "base/system/background_thread.hpp"
#include "base/text.hpp"
#include "client/http_client.hpp"
#include "outputs/metrics/violation_message.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kMostWaitingMessages = 256;
constexpr std::array kPauses{1s, 5s, 15s, 45s, 120s};

// The server, and the path and query as they were written.
Result<std::pair<Url, std::string>> split_webhook(std::string_view text) {
  const size_t path = std::min(text.find_first_of("/?", text.find("://") + 3), text.size());
  const std::string_view target = cut(text.substr(path), "#").first;
  if (std::ranges::any_of(target, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return fail("the URL holds a blank or a character that is not ASCII");
  }
  std::string absolute(target);
  if (!absolute.starts_with('/')) {
    absolute.insert(0, "/");
  }
  return parse_url(text.substr(0, path)).map([&](Url url) { return std::pair(std::move(url), absolute); });
}

// Posts the message, and tries again after each of kPauses while the failure may be temporary.
Status deliver(std::string_view webhook, const std::string& message) {
  const auto parts = split_webhook(webhook);
  if (!parts) {
    return fail(parts.error());
  }
  const auto& [server, target] = *parts;
  HttpClient client(server, {.timeout = 10s, .largest_reply = 65536});
  for (size_t tries = 0;; ++tries) {
    const auto reply = client.post(target, "application/json", message);
    if (reply && reply->status / 100 == 2) {
      return {};
    }
    const bool is_temporary = !reply || reply->status >= 500 || reply->status == 429;
    if (!is_temporary || tries == kPauses.size()) {
      if (!reply) {
        return fail(reply.error());
      }
      // A webhook's path is often its secret, so only the server is named.
      return fail("{} answers with status {}", server.shown(), reply->status);
    }
    std::this_thread::sleep_for(kPauses.at(tries));
  }
}

}  // namespace

Status check_webhook(std::string_view url) {
  return split_webhook(url).map([](const auto& /*parts*/) {});
}

struct Webhooks::Outbox {
  std::string group;
  std::string webhook;
  std::atomic<unsigned> failures = 0;
  std::mutex mutex;
  std::deque<std::string> waiting;
  bool sending = false;

  void note_failure(std::string_view why) {
    ++failures;
    log::warning("a message of watch group '{}' is not delivered: {}", group, why);
  }

  void send_all() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      const std::string message = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      if (const Status delivered = deliver(webhook, message); !delivered) {
        note_failure(delivered.error().message);
      }
      lock.lock();
    }
    sending = false;
  }
};

void Webhooks::set_groups(std::span<const WatchGroup> groups) {
  for (const WatchGroup& group : groups) {
    if (group.webhook.empty()) {
      outboxes_.erase(group.name);
    } else if (std::shared_ptr<Outbox>& outbox = outboxes_[group.name]; !outbox || outbox->webhook != group.webhook) {
      outbox = std::make_shared<Outbox>();
      outbox->group = group.name;
      outbox->webhook = group.webhook;
    }
  }
}

void Webhooks::send(const Violation& change) {
  const auto found = outboxes_.find(change.group);
  if (found == outboxes_.end()) {
    return;
  }
  Outbox& outbox = *found->second;
  const std::lock_guard lock(outbox.mutex);
  outbox.waiting.push_back(violation_as_json(change, host_, agent_url_));
  if (outbox.waiting.size() > kMostWaitingMessages) {
    outbox.waiting.pop_front();
    outbox.note_failure("too many messages are waiting to be sent");
  }
  if (!outbox.sending) {
    outbox.sending = start_background_thread([shared = found->second] { shared->send_all(); }).has_value();
  }
}

void Webhooks::add_samples(Samples& samples) const {
  for (const auto& [group, outbox] : outboxes_) {
    add(samples, Metric::webhook_failures, outbox->failures.load(), group);
  }
}

}  // namespace gpusleuth
