#include <openssl/bio.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509_vfy.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "base/files.hpp"
#include "client/connection.hpp"

namespace gpusleuth {

class TlsContext {
 public:
  [[nodiscard]] SSL_CTX* get() const { return context_.get(); }

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
};

namespace {

Failure fail_openssl(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  if (reason == nullptr) {
    reason = "unknown error";
  }
  return fail("{}: {}", what, reason);
}

// OpenSSL's built-in path is that of the machine that built it, which need not be the one it runs on.
Result<std::string> system_certificates() {
  for (const char* variable : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* path = std::getenv(variable); path != nullptr && *path != '\0') {
      return path;
    }
  }
  constexpr std::array kBundles{
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL, Fedora
      "/etc/pki/tls/certs/ca-bundle.crt",                   // their older path
      "/etc/ssl/ca-bundle.pem",                             // SUSE
      "/etc/ssl/cert.pem",                                  // Alpine
  };
  for (const char* path : kBundles) {
    if (Folder().exists(path)) {
      return path;
    }
  }
  return fail("this machine has no CA certificates; install ca-certificates, or name a file in SSL_CERT_FILE");
}

Status trust(SSL_CTX* context, const std::string& path) {
  const std::string what = "cannot read the certificates in " + path;
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) {
    return fail_system(what, errno);
  }
  const auto load = S_ISDIR(file.st_mode) ? SSL_CTX_load_verify_dir : SSL_CTX_load_verify_file;
  if (load(context, path.c_str()) == 1) {
    return Status();
  }
  return fail_openssl(what);
}

// OpenSSL reads and writes memory only, so the plain connection's deadline holds and no SIGPIPE is raised.
class TlsConnection : public Connection {
 public:
  TlsConnection(std::unique_ptr<Connection> plain, const TlsContext& context)
      : plain_(std::move(plain)), session_(SSL_new(context.get()), SSL_free) {}

  Status shake_hands(const std::string& host) {
    SSL* session = session_.get();
    if (session == nullptr) {
      return fail_openssl("TLS");
    }
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1;
    if (!is_address &&
        (SSL_set1_host(session, host.c_str()) != 1 || SSL_set_tlsext_host_name(session, host.c_str()) != 1)) {
      return fail_openssl("TLS");
    }
    const auto done = complete([&] { return SSL_connect(session); });
    if (done) {
      if (*done > 0) {
        return Status();
      }
      return fail("TLS: the server closed the connection");
    }
    const long verdict = SSL_get_verify_result(session);
    if (verdict != X509_V_OK && SSL_get_verify_mode(session) != SSL_VERIFY_NONE) {
      return fail("the server's certificate is refused: {}", X509_verify_cert_error_string(verdict));
    }
    return fail(done.error());
  }

  Status send(std::string_view bytes) override {
    size_t count = 0;
    const auto done = complete([&] { return SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &count); });
    if (done) {
      return Status();
    }
    return fail(done.error());
  }

  Result<std::string> receive() override {
    std::string bytes(SSL3_RT_MAX_PLAIN_LENGTH, '\0');
    const auto count = complete([&] { return SSL_read(session_.get(), bytes.data(), static_cast<int>(bytes.size())); });
    if (!count) {
      return fail(count.error());
    }
    bytes.resize(static_cast<size_t>(*count));
    return bytes;
  }

 private:
  // Repeats the call, and carries bytes both ways, until it has a result. That is 0 at the end of the stream.
  template <class Call>
  Result<int> complete(const Call& call) {
    while (true) {
      ERR_clear_error();
      const int result = call();
      const int state = SSL_get_error(session_.get(), result);
      if (state != SSL_ERROR_NONE && state != SSL_ERROR_WANT_READ && state != SSL_ERROR_ZERO_RETURN) {
        return fail_openssl("TLS");
      }
      if (const Status sent = send_pending(); !sent) {
        return fail(sent.error());
      }
      if (state == SSL_ERROR_NONE) {
        return result;
      }
      if (state == SSL_ERROR_ZERO_RETURN) {
        return 0;
      }
      const auto more = plain_->receive();
      if (!more) {
        return fail(more.error());
      }
      // Many servers hang up without TLS's close_notify. HTTP's lengths tell whether the reply is whole.
      if (more->empty()) {
        return 0;
      }
      BIO_write(SSL_get_rbio(session_.get()), more->data(), static_cast<int>(more->size()));
    }
  }

  Status send_pending() {
    BIO* outgoing = SSL_get_wbio(session_.get());
    std::string bytes(BIO_ctrl_pending(outgoing), '\0');
    BIO_read(outgoing, bytes.data(), static_cast<int>(bytes.size()));
    return plain_->send(bytes);
  }

  std::unique_ptr<Connection> plain_;
  std::unique_ptr<SSL, void (*)(SSL*)> session_;
};

}  // namespace

Result<std::shared_ptr<TlsContext>> make_tls_context(const std::string& trusted, bool verify_server) {
  // A thread may still be in a request at exit. The machine's openssl.cnf is for its own build, and its modules.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  auto context = std::make_shared<TlsContext>();
  if (context->get() == nullptr || SSL_CTX_set_min_proto_version(context->get(), TLS1_2_VERSION) != 1) {
    return fail_openssl("TLS");
  }
  if (!verify_server) {
    return context;
  }
  SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, nullptr);
  // A named certificate is trusted even where it is the server's own, or an intermediate one.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->get()), X509_V_FLAG_PARTIAL_CHAIN);
  Result<std::string> path = trusted;
  if (trusted.empty()) {
    path = system_certificates();
  }
  if (!path) {
    return fail(path.error());
  }
  if (const Status loaded = trust(context->get(), *path); !loaded) {
    return fail(loaded.error());
  }
  return context;
}

Result<std::unique_ptr<Connection>> start_tls(std::unique_ptr<Connection> plain, const TlsContext& context,
                                              const std::string& host) {
  auto connection = std::make_unique<TlsConnection>(std::move(plain), context);
  if (const Status started = connection->shake_hands(host); !started) {
    return fail(started.error());
  }
  return connection;
}

}  // namespace gpusleuth
