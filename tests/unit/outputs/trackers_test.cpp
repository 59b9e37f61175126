#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/system/fd.hpp"
#include "client/http_client.hpp"
#include "client/url.hpp"
#include "support.hpp"
#include "trackers/backlog.hpp"
#include "trackers/destination.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;

TEST(Url, KeepsThePrefixAndHidesTheCredentials) {
  const Url url = parse_url("HTTPS://ann:p%2Fw@d@[::1]:8443/team/mlflow/#/experiments/1").value();
  EXPECT_EQ(url.shown(), "https://[::1]:8443/team/mlflow");
  EXPECT_EQ(url.host, "::1");
  EXPECT_EQ(url.password, "p/w@d");
  EXPECT_EQ(parse_url("https://mlflow/").value().port, 443);
  EXPECT_EQ(parse_url("http://mlflow:80").value().shown(), "http://mlflow");
}

TEST(Url, NamesTheFaultWithoutQuotingTheText) {
  const std::map<std::string, std::string> faults{
      {"ann:secret@host:5000", "must start with http"},
      {"sqlite:///secret.db", "must start with http"},
      {"http://ann:12/secret@host", "%2F"},
      {"http://ann:secret@", "no valid HOST"},
      {"http://secret:65536", "from 1 to 65535"},
      {"http://host/?token=secret", "no query"},
      {"http://host/a\r\nsecret", "a blank"},
  };
  for (const auto& [text, fault] : faults) {
    EXPECT_THAT(error_of(parse_url(text)), testing::AllOf(HasSubstr(fault), Not(HasSubstr("secret"))));
  }
}

// Asks a server on loopback that sends these bytes, and then ends its side or, without `hang_up`, stays silent.
Result<HttpReply> reply_to(const std::string& bytes, const HttpSettings& settings = {}, bool hang_up = true) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (!listener || bind(listener.get(), generic, size) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), generic, &size) != 0) {
    return fail("cannot listen");
  }
  Fd peer;
  std::thread server([&] {
    peer = Fd(accept(listener.get(), nullptr, nullptr));
    for (size_t start = 0; start < bytes.size(); start += 7) {
      const std::string piece = bytes.substr(start, 7);
      send(peer.get(), piece.data(), piece.size(), MSG_NOSIGNAL);
    }
    if (hang_up) {
      shutdown(peer.get(), SHUT_WR);
    }
  });
  auto reply = HttpClient({.host = "127.0.0.1", .port = ntohs(address.sin_port)}, settings).get("/");
  shutdown(listener.get(), SHUT_RDWR);
  server.join();
  return reply;
}

constexpr const char* kOk = "HTTP/1.1 200 OK\r\n";

TEST(HttpClient, ReadsEveryFramingOfABody) {
  const std::string ok = kOk;
  const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3;x=y\r\nllo\r\n0\r\n\r\n";
  EXPECT_EQ(reply_to(chunked, {}, false).value().body, "hello");
  EXPECT_EQ(reply_to(ok + "Content-Length: 5\r\n\r\nhello", {}, false).value().body, "hello");
  EXPECT_EQ(reply_to(ok + "\r\nhello").value().body, "hello");
  EXPECT_EQ(reply_to("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 404 Not Found\r\n\r\n").value().status, 404);
}

TEST(HttpClient, RefusesAReplyThatIsBrokenLargeOrLate) {
  const std::string ok = kOk;
  EXPECT_THAT(error_of(reply_to("")), HasSubstr("without a reply"));
  EXPECT_THAT(error_of(reply_to("SSH-2.0-OpenSSH_9.2\r\n\r\n")), HasSubstr("not valid HTTP"));
  EXPECT_THAT(error_of(reply_to(ok + "Content-Length: 9\r\n\r\nhello")), HasSubstr("partial message"));
  EXPECT_THAT(error_of(reply_to(ok, {.timeout = 50ms}, false)), HasSubstr("timed out"));
  for (const char* framing : {"\r\n", "Content-Length: 2048\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n800\r\n"}) {
    EXPECT_THAT(error_of(reply_to(ok + framing + std::string(2048, 'x'), {.largest_reply = 1024})),
                HasSubstr("larger than the limit of 1 KiB"));
  }
}

TEST(HttpClient, GuardsItsCredentials) {
  EXPECT_THAT(error_of(reply_to("", {.token = "two\nlines"})), HasSubstr("line break"));
  const HttpClient client({}, {.user = "ann", .password = "hunter2"});
  EXPECT_EQ(client.without_credentials("hunter2 in Basic YW5uOmh1bnRlcjI="), "*** in Basic ***");
}

TEST(Backlog, ThinsEveryCurveEvenlyWhenFull) {
  Backlog backlog(10);
  for (int64_t step = 0; step < 100; ++step) {
    backlog.add("a", {.step = step});
    backlog.add("b", {.step = step});
    ASSERT_LE(backlog.size(), 10U);
  }
  std::map<std::string, std::vector<int64_t>> steps;
  while (backlog.size() > 0) {
    for (const TaggedPoint& point : backlog.pop_batch(3)) {
      steps[point.tag].push_back(point.step);
    }
  }
  EXPECT_THAT(steps["a"], ElementsAre(0, 32, 64, 96));
  EXPECT_EQ(steps["b"], steps["a"]);
}

struct Script {
  std::deque<DeliveryError> setbacks;  // for the next batches
  std::atomic<bool> hang = false;
  std::vector<size_t> batches;
  std::string verdict;
  bool succeeded = false;
  bool signals_blocked = false;
};

class ScriptedDestination : public Destination {
 public:
  explicit ScriptedDestination(std::shared_ptr<Script> script) : script_(std::move(script)) {}

  Delivery open() override {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    script_->signals_blocked = sigismember(&blocked, SIGINT) == 1 && sigismember(&blocked, SIGCHLD) == 1;
    script_->hang.wait(true);
    return {};
  }
  Delivery write(std::span<const TaggedPoint> points) override {
    if (script_->setbacks.empty()) {
      script_->batches.push_back(points.size());
      return {};
    }
    const DeliveryError error = script_->setbacks.front();
    script_->setbacks.pop_front();
    return tl::unexpected(error);
  }
  Delivery write(const Conclusion& conclusion) override {
    script_->verdict = conclusion.verdict;
    return {};
  }
  Delivery end(bool succeeded) override {
    script_->succeeded = succeeded;
    return {};
  }

 private:
  std::shared_ptr<Script> script_;
};

// A job with 2500 points.
Status track(const std::shared_ptr<Script>& script, Duration timeout = 60s) {
  const auto tracker = make_tracker("Board", std::make_unique<ScriptedDestination>(script), 1h);
  tracker->add(1, 1, {{"unknown", std::nan("")}});
  tracker->add(1, 1, std::vector<Scalar>(2500, {"known", 1}));
  tracker->conclude(1, 1, "healthy", "");
  return tracker->close(true, timeout);
}

TEST(Tracker, DeliversAllInBatchesAfterAnOutage) {
  const auto script = std::make_shared<Script>();
  script->setbacks = {{DeliveryError::Next::retry, "away"}};
  EXPECT_EQ(error_of(track(script)), "no error");
  EXPECT_THAT(script->batches, ElementsAre(1000, 1000, 500));
  EXPECT_EQ(script->verdict, "healthy");
  EXPECT_TRUE(script->succeeded);
  EXPECT_TRUE(script->signals_blocked);
}

TEST(Tracker, GoesOnAfterARefusedBatchAndCountsIt) {
  const auto script = std::make_shared<Script>();
  script->setbacks = {{DeliveryError::Next::skip, "bad key"}};
  EXPECT_EQ(error_of(track(script)), "Board: 1000 points did not arrive: bad key");
  EXPECT_THAT(script->batches, ElementsAre(1000, 500));
}

TEST(Tracker, ClosesWhileTheDestinationHangs) {
  const auto script = std::make_shared<Script>();
  script->hang = true;
  EXPECT_EQ(error_of(track(script, 20ms)), "Board: 2500 points and the verdict did not arrive: out of time");
  script->hang = false;
  script->hang.notify_all();
}

}  // namespace
}  // namespace gpusleuth
