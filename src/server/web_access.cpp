#include "server/web_access.hpp"

#include <crypt.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <thread>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/system/background_thread.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kLargestFile = size_t{4} << 20U;

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string digest(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(bytes_of(text), text.size(), sum.data());
  return {sum.begin(), sum.end()};
}

// "user:password"; empty for anything else.
std::string credentials_in(std::string_view authorization) {
  const std::string scheme = lower_case(consume_word(authorization));
  const std::string_view encoded = trim(authorization);
  if (scheme != "basic") {
    return "";
  }
  std::vector<unsigned char> plain(encoded.size() + 3);
  const int size = EVP_DecodeBlock(plain.data(), bytes_of(encoded), static_cast<int>(encoded.size()));
  // OpenSSL counts the padding as decoded bytes.
  int padding = 0;
  if (encoded.ends_with("==")) {
    padding = 2;
  } else if (encoded.ends_with('=')) {
    padding = 1;
  }
  std::string text(plain.begin(), plain.begin() + std::max(size - padding, 0));
  // crypt would stop at a zero byte.
  if (text.find('\0') == std::string::npos) {
    return text;
  }
  return "";
}

// Adds all that it reads to `seen`.
Result<WebConfig> read_config(const std::string& file, std::string& seen) {
  const auto read = [&](const std::string& path) {
    auto text = read_file(path, kLargestFile);
    if (text) {
      seen += *text;
    } else {
      seen += text.error().message;
    }
    return text;
  };
  auto config = read(file).and_then([&](const std::string& text) { return parse_web_config(text, file); });
  if (!config || !config->tls) {
    return config;
  }
  for (WebConfig::Pem* pem : {&config->tls->certificate, &config->tls->key, &config->tls->client_ca}) {
    if (pem->path.empty()) {
      continue;
    }
    const auto text = read(pem->path);
    if (!text) {
      return fail(text.error());
    }
    pem->text = *text;
  }
  return config;
}

Result<std::shared_ptr<const WebRules>> make_rules(const WebConfig& config) {
  if (!config.tls) {
    return std::make_shared<const WebRules>(config, nullptr);
  }
  return ServerTls::make(*config.tls).map([&](std::shared_ptr<const ServerTls> tls) {
    return std::make_shared<const WebRules>(config, std::move(tls));
  });
}

// A file that is caught half written must not open the port.
Status check_no_weaker(const WebConfig& old, const WebConfig& next) {
  const auto demands_certificates = [](const WebConfig& config) {
    return config.tls && config.tls->requires_client && config.tls->verifies_client;
  };
  if (old.tls.has_value() != next.tls.has_value() || (!old.users.empty() && next.users.empty()) ||
      (demands_certificates(old) && !demands_certificates(next))) {
    return fail("turning TLS on or off, or removing all users or the client certificates, takes a restart");
  }
  return {};
}

}  // namespace

bool WebRules::is_remembered(std::string_view authorization) const {
  const std::string sum = digest(authorization);
  const std::lock_guard lock(mutex_);
  return passed_.contains(sum);
}

bool WebRules::check_password(std::string_view authorization) const {
  constexpr size_t kMostKept = 256;
  const std::string credentials = credentials_in(authorization);
  if (config_.users.empty() || !contains(credentials, ":")) {
    return false;
  }
  const auto [name, password] = cut(credentials, ":");
  // An unknown user takes as long as a known one.
  const auto user = config_.users.find(std::string(name));
  const std::string& hash = user != config_.users.end() ? user->second : config_.users.begin()->second;
  // Whoever guesses gets one core at most.
  static std::mutex one_at_a_time;
  const std::lock_guard turn(one_at_a_time);
  const auto room = std::make_unique<crypt_data>();
  // The sanitizers replace crypt_r with a stub that cannot find it in a static library.
  const char* made = crypt_rn(std::string(password).c_str(), hash.c_str(), room.get(), sizeof(crypt_data));
  if (made == nullptr || std::string_view(made).size() != hash.size() ||
      CRYPTO_memcmp(made, hash.data(), hash.size()) != 0 || user == config_.users.end()) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  if (passed_.size() >= kMostKept) {
    passed_.clear();
  }
  passed_.insert(digest(authorization));
  return true;
}

void WebRules::remember_passwords_of(const WebRules& earlier) const {
  const std::scoped_lock lock(mutex_, earlier.mutex_);
  if (earlier.config_.users == config_.users) {
    passed_ = earlier.passed_;
  }
}

bool WebRules::allows_request(TimePoint now) const {
  const std::lock_guard lock(mutex_);
  const TimePoint until = std::max(booked_until_, now) + config_.request_spacing;
  const bool fits =
      to_seconds(until - now) <= to_seconds(config_.request_spacing) * std::max(config_.request_burst, 1U);
  if (fits) {
    booked_until_ = until;
  }
  return fits;
}

Result<std::shared_ptr<WebAccess>> WebAccess::open(const std::string& file) {
  auto access = std::make_shared<WebAccess>();
  if (file.empty()) {
    return access;
  }
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::string seen;
  return read_config(file, seen)
      .and_then(make_rules)
      .and_then([&](std::shared_ptr<const WebRules> rules) {
        access->rules_ = std::move(rules);
        access->loaded_ = access->seen_ = digest(seen);
        return start_background_thread([weak = std::weak_ptr(access), file] {
          for (std::shared_ptr<WebAccess> self; (self = weak.lock()); self.reset(), std::this_thread::sleep_for(1s)) {
            self->reload(file);
          }
        });
      })
      .map([&] { return std::shared_ptr(access); });
}

void WebAccess::reload(const std::string& file) {
  std::string text;
  const auto config = read_config(file, text);
  // A certificate and its key are written one after the other, so we load them only when two reads in a row agree.
  const std::string sum = digest(text);
  if (std::exchange(seen_, sum) != sum || std::exchange(loaded_, sum) == sum) {
    return;
  }
  auto next = config.and_then([&](const WebConfig& read) {
    return check_no_weaker(rules()->config(), read).and_then([&] { return make_rules(read); });
  });
  if (!next) {
    log::error("--web-config-file: {}; the old settings stay in force", next.error().message);
    return;
  }
  (*next)->remember_passwords_of(*rules());
  log::info("Reloaded {} and what it names", file);
  const std::lock_guard lock(mutex_);
  rules_ = std::move(*next);
}

std::shared_ptr<const WebRules> WebAccess::rules() const {
  const std::lock_guard lock(mutex_);
  return rules_;
}

}  // namespace gpusleuth
