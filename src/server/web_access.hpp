#pragma once

#include <mutex>
#include <set>

#include "server/server_tls.hpp"

namespace gpusleuth {

// One version of the web configuration file, ready for use. Safe from any thread.
class WebRules {
 public:
  WebRules() = default;
  WebRules(WebConfig config, std::shared_ptr<const ServerTls> tls) : config_(std::move(config)), tls_(std::move(tls)) {}

  [[nodiscard]] const WebConfig& config() const { return config_; }

  // Null for plain HTTP.
  [[nodiscard]] const ServerTls* tls() const { return tls_.get(); }

  // Both take the value of an Authorization header. check_password() is slow, and remembers each header that it
  // accepts. is_remembered() is quick, and knows only those.
  [[nodiscard]] bool is_remembered(std::string_view authorization) const;
  [[nodiscard]] bool check_password(std::string_view authorization) const;

  // Takes over the accepted headers if the users are unchanged, so that renewing a certificate does not make everyone
  // queue for a password check again.
  void remember_passwords_of(const WebRules& earlier) const;

  // Counts a request against the rate limit, and returns whether it is allowed.
  [[nodiscard]] bool allows_request(TimePoint now) const;

 private:
  WebConfig config_;
  std::shared_ptr<const ServerTls> tls_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> passed_;  // digests, so that no password stays in memory
  mutable TimePoint booked_until_;
};

// Keeps the rules up to date with the web configuration file and the certificates that it names. If a change does not
// load, the old rules stay in force. Safe from any thread.
class WebAccess {
 public:
  // Loads the file, and starts a thread that rereads it every second. With an empty name, there is no TLS and no
  // password.
  static Result<std::shared_ptr<WebAccess>> open(const std::string& file);

  [[nodiscard]] std::shared_ptr<const WebRules> rules() const;

 private:
  void reload(const std::string& file);

  mutable std::mutex mutex_;
  std::shared_ptr<const WebRules> rules_ = std::make_shared<WebRules>();
  std::string loaded_;  // digests of all the files, as they were when last tried
  std::string seen_;    // and when last read
};

}  // namespace gpusleuth
