#include "formats/settings/web_config.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/strings/pattern.hpp"
#include "formats/settings/option_values.hpp"
#include "formats/settings/yaml_file.hpp"

namespace gpusleuth {
namespace {

// The file is described as a tree of readers. Each checks one YAML node and stores its value.
using NodeReader = std::function<Status(const YAML::Node&)>;
using Keys = std::map<std::string_view, NodeReader>;

NodeReader text_reader(std::function<Status(const std::string&)> store) {
  return [store = std::move(store)](const YAML::Node& node) -> Status {
    if (node.IsNull()) {
      return Status();
    }
    if (node.IsScalar()) {
      return store(node.Scalar());
    }
    return fail("it takes a single value");
  };
}

NodeReader into(std::string& target) {
  return text_reader([&](const std::string& text) {
    target = text;
    return Status();
  });
}

NodeReader each(std::function<Status(const std::string&)> store) {
  return [one = text_reader(std::move(store))](const YAML::Node& list) -> Status {
    if (!list.IsSequence() && !list.IsNull()) {
      return fail("it takes a list");
    }
    Status status;
    for (auto item = list.begin(); status && item != list.end(); ++item) {
      status = one(*item);
    }
    return status;
  };
}

NodeReader into(std::vector<std::string>& target) {
  return each([&](const std::string& text) {
    target.push_back(text);
    return Status();
  });
}

NodeReader version_into(int& target) {
  return text_reader([&](const std::string& text) -> Status {
    target = parse_number<int>(cut(text, "TLS").second).value_or(0);
    if (is_one_of(text, "TLS10 TLS11 TLS12 TLS13")) {
      return Status();
    }
    return fail("'{}' is not one of TLS10 to TLS13", text);
  });
}

Status read_client_auth(const std::string& text, WebConfig::Tls& tls) {
  tls.requires_client = is_one_of(text, "RequireAnyClientCert RequireClientCert RequireAndVerifyClientCert");
  tls.verifies_client = is_one_of(text, "VerifyClientCertIfGiven RequireAndVerifyClientCert");
  tls.asks_client = tls.requires_client || tls.verifies_client || text == "RequestClientCert";
  if (tls.asks_client || text.empty() || text == "NoClientCert") {
    return Status();
  }
  return fail("'{}' is not a type such as NoClientCert or RequireAndVerifyClientCert", text);
}

Status read_curve(const std::string& text, WebConfig::Tls& tls) {
  if (constexpr std::string_view kPrefix = "CurveP"; text.starts_with(kPrefix)) {
    tls.curves.push_back("P-" + text.substr(kPrefix.size()));
  } else {
    tls.curves.push_back(text);
  }
  if (is_one_of(text, "CurveP256 CurveP384 CurveP521 X25519")) {
    return Status();
  }
  return fail("'{}' is not CurveP256, CurveP384, CurveP521 or X25519", text);
}

Status check(const WebConfig::Tls& tls) {
  if (!tls.certificate.is_given() || !tls.key.is_given()) {
    return fail("it needs cert_file and key_file");
  }
  if (tls.client_ca.is_given() && !tls.asks_client) {
    return fail("client_ca_file has no effect without client_auth_type: RequireAndVerifyClientCert");
  }
  if (tls.verifies_client && !tls.client_ca.is_given()) {
    return fail("clients cannot be verified without client_ca_file");
  }
  // Anyone can put any name into a certificate that nobody verifies.
  if (!tls.allowed_names.empty() && !(tls.verifies_client && tls.requires_client)) {
    return fail("client_allowed_sans needs client_auth_type: RequireAndVerifyClientCert");
  }
  if (tls.lowest_version <= tls.highest_version) {
    return Status();
  }
  return fail("min_version is above max_version");
}

class WebConfigParser {
 public:
  explicit WebConfigParser(std::string file) : file_(std::move(file)), place_(file_) {}

  Result<WebConfig> parse(const YAML::Node& root) {
    const NodeReader ignored = [](const YAML::Node& /*value*/) { return Status(); };
    const auto spacing = [&](const std::string& text) {
      return parse_duration(text, 1s).map([&](Duration span) { config_.request_spacing = span; });
    };
    const auto burst = [&](const std::string& text) -> Status {
      config_.request_burst = parse_number<unsigned>(text).value_or(0);
      if (config_.request_burst > 0) {
        return Status();
      }
      return fail("'{}' is not a number of 1 or more", text);
    };
    const Keys keys{
        {"tls_server_config", [&](const YAML::Node& node) { return read_tls(node, ignored); }},
        {"http_server_config", section({{"http2", ignored}, {"headers", pairs([&](const auto& name, const auto& value) {
                                                               return add_header(name, value);
                                                             })}})},
        {"basic_auth_users", pairs([&](const auto& name, const auto& hash) { return add_user(name, hash); })},
        {"rate_limit", section({{"interval", text_reader(spacing)}, {"burst", text_reader(burst)}})}};
    const Status status = section(keys)(root);
    if (status) {
      return Result<WebConfig>(std::move(config_));
    }
    return fail_at(place_, status.error());
  }

 private:
  NodeReader entries(std::function<Status(const std::string&, const YAML::Node&)> store) {
    return [this, store = std::move(store)](const YAML::Node& node) -> Status {
      if (!node.IsMap() && !node.IsNull()) {
        return fail("it must hold keys with their values");
      }
      std::set<std::string> seen;
      for (const auto& entry : node) {
        const std::string& key = entry.first.Scalar();
        const std::string outer = std::exchange(place_, fmt::format("{}: {}", place_of(entry.first, file_), key));
        if (!seen.insert(key).second) {
          return fail("it is set twice");
        }
        if (Status status = store(key, entry.second); !status) {
          return status;
        }
        place_ = outer;
      }
      return {};
    };
  }

  NodeReader pairs(std::function<Status(const std::string&, const std::string&)> store) {
    return entries([store = std::move(store)](const std::string& key, const YAML::Node& value) {
      return store(key, text_of_node(value));
    });
  }

  NodeReader section(Keys keys) {
    return entries([keys = std::move(keys)](const std::string& key, const YAML::Node& value) -> Status {
      std::vector<std::string_view> names;
      std::ranges::transform(keys, std::back_inserter(names), [](const auto& known) { return known.first; });
      if (keys.contains(key)) {
        return keys.at(key)(value);
      }
      return fail("unknown key{}", suggestion(key, names));
    });
  }

  NodeReader path_into(std::string& target) const {
    return text_reader([&](const std::string& path) {
      if (path.empty() || path.starts_with('/')) {
        target = path;
      } else {
        target = file_.substr(0, file_.rfind('/') + 1) + path;
      }
      return Status();
    });
  }

  Status read_tls(const YAML::Node& node, const NodeReader& ignored) {
    if (node.IsNull() || (node.IsMap() && node.size() == 0)) {
      return {};
    }
    WebConfig::Tls& tls = config_.tls.emplace(WebConfig::Tls{});
    const Keys keys{
        {"cert", into(tls.certificate.text)},
        {"cert_file", path_into(tls.certificate.path)},
        {"key", into(tls.key.text)},
        {"key_file", path_into(tls.key.path)},
        {"client_ca", into(tls.client_ca.text)},
        {"client_ca_file", path_into(tls.client_ca.path)},
        {"client_auth_type", text_reader([&](const std::string& text) { return read_client_auth(text, tls); })},
        {"client_allowed_sans", into(tls.allowed_names)},
        {"min_version", version_into(tls.lowest_version)},
        {"max_version", version_into(tls.highest_version)},
        {"cipher_suites", into(tls.ciphers)},
        {"curve_preferences", each([&](const std::string& text) { return read_curve(text, tls); })},
        {"prefer_server_cipher_suites", ignored}};
    return section(keys)(node).and_then([&] { return check(tls); });
  }

  Status add_user(const std::string& name, const std::string& hash) {
    static const Pattern bcrypt(R"(^\$2[aby]\$(0[4-9]|1\d|20)\$[./A-Za-z0-9]{53}$)");
    config_.users[name] = hash;
    // The value is not shown, as it may be the password itself.
    if (bcrypt.find(hash)) {
      return Status();
    }
    return fail("it is not a bcrypt hash with a cost from 4 to 20; make one with htpasswd -nB NAME");
  }

  Status add_header(const std::string& name, const std::string& value) {
    constexpr std::string_view kAllowed =
        "Content-Security-Policy Strict-Transport-Security X-Content-Type-Options X-Frame-Options X-XSS-Protection";
    config_.headers[name] = trim(value);
    if (!is_one_of(name, kAllowed)) {
      return fail("only these headers can be set: {}", kAllowed);
    }
    if (contains_any(trim(value), "\r|\n")) {
      return fail("it must be one line");
    }
    return Status();
  }

  std::string file_;
  std::string place_;  // of the key that is being read, or the file alone
  WebConfig config_;
};

}  // namespace

Result<WebConfig> parse_web_config(std::string_view bytes, const std::string& file) {
  WebConfig config;
  const auto read = [&](const YAML::Node& root) {
    return WebConfigParser(file).parse(root).map([&](WebConfig parsed) { config = std::move(parsed); });
  };
  return read_yaml(bytes, file, read).map([&] { return std::move(config); });
}

}  // namespace gpusleuth
