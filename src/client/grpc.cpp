#include "client/grpc.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>

#include "client/connection.hpp"

namespace gpusleuth {
namespace {

// Four times gRPC's usual limit, since plugins that share out memory list a device for each MiB.
constexpr size_t kLargestReply = size_t{16} << 20U;
constexpr size_t kPrefixSize = 5;  // a flag for compression, and the length

struct GrpcCall {
  std::map<std::string, std::string> headers;
  std::string body;
  std::optional<uint32_t> closed;  // with this error code
};

GrpcCall& call_of(void* user) { return *static_cast<GrpcCall*>(user); }
std::string text_of(const uint8_t* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

using Session = std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)>;

Session make_session(GrpcCall& call) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_session* session = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0) {
    nghttp2_session_callbacks_set_on_header_callback(
        callbacks, [](nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                      const uint8_t* value, size_t value_size, uint8_t, void* user) {
          if (const std::string key = text_of(name, name_size); key == "grpc-status" || key == "grpc-message") {
            call_of(user).headers[key] = text_of(value, value_size);
          }
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        callbacks, [](nghttp2_session*, uint8_t, int32_t, const uint8_t* data, size_t size, void* user) {
          call_of(user).body += text_of(data, size);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks,
                                                           [](nghttp2_session*, int32_t, uint32_t error, void* user) {
                                                             call_of(user).closed = error;
                                                             return 0;
                                                           });
    nghttp2_session_client_new(&session, callbacks, &call);
    nghttp2_session_callbacks_del(callbacks);
  }
  return {session, nghttp2_session_del};
}

bool submit(nghttp2_session* session, std::string_view method) {
  const std::array<std::pair<std::string_view, std::string_view>, 6> headers{{{":method", "POST"},
                                                                              {":scheme", "http"},
                                                                              {":path", method},
                                                                              {":authority", "localhost"},
                                                                              {"content-type", "application/grpc"},
                                                                              {"te", "trailers"}}};
  std::array<nghttp2_nv, headers.size()> pairs{};
  // nghttp2 copies them, and writes to neither.
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  std::ranges::transform(headers, pairs.begin(), [&](const auto& header) {
    return nghttp2_nv{bytes(header.first), bytes(header.second), header.first.size(), header.second.size(),
                      NGHTTP2_NV_FLAG_NONE};
  });
  nghttp2_data_provider empty_message{};
  empty_message.read_callback = [](nghttp2_session*, int32_t, uint8_t* out, size_t room, uint32_t* flags,
                                   nghttp2_data_source*, void*) -> ssize_t {
    if (room < kPrefixSize) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    std::fill_n(out, kPrefixSize, 0);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return kPrefixSize;
  };
  return nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, nullptr, 0) == 0 &&
         nghttp2_submit_request(session, nullptr, pairs.data(), pairs.size(), &empty_message, nullptr) > 0;
}

// Carries bytes between nghttp2 and the socket until the call has ended.
Status exchange(nghttp2_session* session, Connection& connection, const GrpcCall& call) {
  while (!call.closed) {
    std::string outgoing;
    const uint8_t* data = nullptr;
    for (ssize_t size = 0; (size = nghttp2_session_mem_send(session, &data)) > 0;) {
      outgoing += text_of(data, static_cast<size_t>(size));
    }
    const auto incoming = connection.send(outgoing).and_then([&] { return connection.receive(); });
    if (!incoming) {
      return fail(incoming.error());
    }
    if (incoming->empty()) {
      return fail("the connection was closed before the reply");
    }
    if (nghttp2_session_mem_recv(session, reinterpret_cast<const uint8_t*>(incoming->data()), incoming->size()) < 0 ||
        (nghttp2_session_want_read(session) == 0 && !call.closed)) {
      return fail("the other side does not speak gRPC");
    }
    if (call.body.size() > kLargestReply) {
      return fail(Error{"the reply is larger than 16 MiB", EFBIG});
    }
  }
  return {};
}

Result<std::string> message_of(GrpcCall& call) {
  if (call.headers["grpc-status"].empty()) {
    return fail("the call was cut off: {}", nghttp2_http2_strerror(call.closed.value_or(0)));
  }
  if (call.headers["grpc-status"] != "0") {
    return fail("gRPC status {}: {}", call.headers["grpc-status"], call.headers["grpc-message"].substr(0, 200));
  }
  size_t length = 0;
  for (const char byte : std::string_view(call.body).substr(0, kPrefixSize)) {
    length = (length << 8U) | static_cast<uint8_t>(byte);
  }
  if (call.body.size() != length + kPrefixSize) {
    return fail("the reply is not one plain message");
  }
  return std::move(call.body.erase(0, kPrefixSize));
}

}  // namespace

Result<std::string> call_grpc(const std::string& socket, std::string_view method, Duration timeout) {
  GrpcCall call;
  const Session session = make_session(call);
  if (!session || !submit(session.get(), method)) {
    return fail("out of memory");
  }
  return connect_unix(socket, Clock::now() + timeout)
      .and_then(
          [&](const std::unique_ptr<Connection>& connection) { return exchange(session.get(), *connection, call); })
      .and_then([&] { return message_of(call); });
}

}  // namespace gpusleuth
