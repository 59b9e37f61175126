#include "server/server_tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Certificate = std::shared_ptr<X509>;

Failure fail_openssl(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  if (reason == nullptr) {
    return fail("{}", what);
  }
  return fail("{}: {}", what, reason);
}

std::string name_of(const WebConfig::Pem& pem, std::string_view key) {
  if (pem.path.empty()) {
    return std::string(key);
  }
  return pem.path;
}

std::shared_ptr<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

Result<std::vector<Certificate>> read_certificates(const WebConfig::Pem& pem, std::string_view key) {
  const auto reader = reader_of(pem.text);
  std::vector<Certificate> all;
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr)) {
    all.emplace_back(certificate, X509_free);
  }
  // That is how the end of the text shows.
  if (all.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return fail_openssl(name_of(pem, key) + " holds no whole certificates in PEM");
  }
  ERR_clear_error();
  return all;
}

Status use_identity(SSL_CTX* context, const WebConfig::Tls& config) {
  return read_certificates(config.certificate, "cert").and_then([&](const std::vector<Certificate>& chain) -> Status {
    // Without a callback, OpenSSL would ask the terminal for a passphrase.
    const auto no_passphrase = [](char*, int, int, void*) { return -1; };
    const std::shared_ptr<EVP_PKEY> key(
        PEM_read_bio_PrivateKey(reader_of(config.key.text).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
    if (!key) {
      ERR_clear_error();
      return fail("{} holds no private key in PEM without a passphrase", name_of(config.key, "key"));
    }
    bool accepted = SSL_CTX_use_certificate(context, chain.front().get()) == 1;
    for (const Certificate& issuer : std::span(chain).subspan(1)) {
      accepted = accepted && SSL_CTX_add1_chain_cert(context, issuer.get()) == 1;
    }
    accepted = accepted && SSL_CTX_use_PrivateKey(context, key.get()) == 1 && SSL_CTX_check_private_key(context) == 1;
    if (accepted) {
      return Status();
    }
    return fail_openssl(
        fmt::format("{} cannot be used with {}", name_of(config.certificate, "cert"), name_of(config.key, "key")));
  });
}

bool has_name(X509* certificate, const std::string& name) {
  constexpr unsigned kExactly = X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS;
  const std::shared_ptr<GENERAL_NAMES> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    int type = 0;
    const auto* text =
        static_cast<const ASN1_STRING*>(GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), at), &type));
    if ((type == GEN_DNS || type == GEN_EMAIL || type == GEN_URI) &&
        name == std::string_view(reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
                                 static_cast<size_t>(ASN1_STRING_length(text)))) {
      return true;
    }
  }
  return X509_check_ip_asc(certificate, name.c_str(), kExactly) == 1;
}

int verify_client(X509_STORE_CTX* store, void* user) {
  const auto& config = *static_cast<const WebConfig::Tls*>(user);
  if (!config.verifies_client) {
    return 1;
  }
  if (X509_verify_cert(store) != 1) {
    return 0;
  }
  if (!config.allowed_names.empty() && std::ranges::none_of(config.allowed_names, [&](const std::string& name) {
        return has_name(X509_STORE_CTX_get0_cert(store), name);
      })) {
    X509_STORE_CTX_set_error(store, X509_V_ERR_APPLICATION_VERIFICATION);
    return 0;
  }
  return 1;
}

Status ask_clients(SSL_CTX* context, WebConfig::Tls& config) {
  if (!config.asks_client) {
    return {};
  }
  int mode = SSL_VERIFY_PEER;
  if (config.requires_client) {
    mode |= SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
  }
  SSL_CTX_set_verify(context, mode, nullptr);
  SSL_CTX_set_cert_verify_callback(context, verify_client, &config);
  // As in Go, a CA in the file is trusted though it is no root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (!config.client_ca.is_given()) {
    return {};
  }
  return read_certificates(config.client_ca, "client_ca").map([&](const std::vector<Certificate>& authorities) {
    for (const Certificate& authority : authorities) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
      SSL_CTX_add_client_CA(context, authority.get());
    }
  });
}

Status choose_algorithms(SSL_CTX* context, const WebConfig::Tls& config) {
  constexpr int kFirstSafeVersion = 12;
  SSL_CTX_set_min_proto_version(context, TLS1_VERSION + config.lowest_version - 10);
  SSL_CTX_set_max_proto_version(context, TLS1_VERSION + config.highest_version - 10);
  std::vector<std::string> ciphers;
  for (const std::string& name : config.ciphers) {
    // Go has older names for two of them, without the hash.
    std::string standard_name = name;
    if (name.ends_with("POLY1305")) {
      standard_name += "_SHA256";
    }
    const std::string_view own = OPENSSL_cipher_name(standard_name.c_str());
    if (own == "(NONE)") {
      return fail("cipher_suites: '{}' is unknown", name);
    }
    // The suites of TLS 1.3 cannot be chosen in Go either.
    if (!own.starts_with("TLS_")) {
      ciphers.emplace_back(own);
    }
  }
  const bool is_old = config.lowest_version < kFirstSafeVersion;
  if (ciphers.empty()) {
    ciphers = {"ECDHE+AESGCM", "ECDHE+CHACHA20"};
    if (is_old) {
      ciphers.emplace_back("ECDHE+AES");
    }
  }
  if (is_old) {
    ciphers.emplace_back("@SECLEVEL=0");
  }
  const std::string list = join(ciphers, ":");
  const bool accepted =
      SSL_CTX_set_cipher_list(context, list.c_str()) == 1 &&
      (config.curves.empty() || SSL_CTX_set1_groups_list(context, join(config.curves, ":").data()) == 1);
  if (accepted) {
    return Status();
  }
  return fail_openssl("the cipher suites or curves cannot be used");
}

}  // namespace

Result<std::shared_ptr<const ServerTls>> ServerTls::make(const WebConfig::Tls& config) {
  // The machine's openssl.cnf is for another build, and may name modules that a static one cannot load.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  const auto made = std::make_shared<ServerTls>();
  made->config_ = config;
  made->context_ = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  SSL_CTX* context = made->context_.get();
  if (context == nullptr) {
    return fail_openssl("cannot start TLS");
  }
  // A resumed session would outlive a change of the CA or of the allowed names.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  return choose_algorithms(context, config)
      .and_then([&] { return use_identity(context, config); })
      .and_then([&] { return ask_clients(context, made->config_); })
      .map([&]() -> std::shared_ptr<const ServerTls> { return made; });
}

ssl_st* ServerTls::new_session() const { return SSL_new(context_.get()); }

bool ServerTls::knows_client(const ssl_st* session) const {
  return config_.verifies_client && SSL_get0_peer_certificate(session) != nullptr &&
         SSL_get_verify_result(session) == X509_V_OK;
}

}  // namespace gpusleuth
