#include "agent/jobs/ras_query.hpp"

#include <filesystem>
#include <set>
#include <thread>

#include "analysis/hangs/ranks.hpp"
#include "base/files.hpp"
#include "client/connection.hpp"
#include "formats/collectives/ras.hpp"
#include "formats/system/socket_table.hpp"

namespace gpusleuth {
namespace {

std::optional<ListeningSocket> find_ras_socket(std::span<const unsigned> pids) {
  constexpr uint16_t kDefaultPort = 28028;
  std::set<uint16_t> ports;
  std::set<std::string> held;
  for (const unsigned pid : pids) {
    const Folder process(fmt::format("/proc/{}", pid));
    const std::string environment = process.read("environ").value_or("");
    const std::string_view address = analysis::find_variable(environment, "NCCL_RAS_ADDR");
    ports.insert(parse_number<uint16_t>(address.substr(address.rfind(':') + 1)).value_or(kDefaultPort));
    for (const std::string& number : (process / "fd").list()) {
      std::error_code ignored;
      held.insert(std::filesystem::read_symlink(process.path("fd/" + number), ignored));
    }
  }
  // These tables are of our own network namespace, so a socket in them is the one that we would reach.
  const Folder tables("/proc/self/net");
  const std::vector<ListeningSocket> sockets = parse_listening_sockets(tables.text("tcp") + "\n" + tables.text("tcp6"));
  for (const ListeningSocket& socket : sockets) {
    const auto is_foreign = [&](const ListeningSocket& other) {
      return other.port == socket.port && !held.contains(fmt::format("socket:[{}]", other.inode));
    };
    if (ports.contains(socket.port) && std::ranges::none_of(sockets, is_foreign)) {
      return socket;
    }
  }
  return std::nullopt;
}

// RAS closes the connection after its answer. By default it waits 5 s for ranks that do not answer it.
Result<RasReport> ask(const ListeningSocket& socket, std::string_view source) {
  constexpr size_t kLargestAnswer = size_t{16} << 20U;
  return connect_tcp(socket.address, socket.port, Clock::now() + 7s)
      .and_then([&](const std::unique_ptr<Connection>& connection) -> Result<RasReport> {
        if (const Status sent = connection->send("VERBOSE STATUS\n"); !sent) {
          return fail(sent.error());
        }
        std::string answer;
        for (auto piece = connection->receive(); piece && !piece->empty() && answer.size() < kLargestAnswer;
             piece = connection->receive()) {
          answer += *piece;
        }
        return parse_ras_answer(source, answer);
      });
}

}  // namespace

SharedList<RasReport> query_ras(std::span<const unsigned> pids) {
  SharedList<RasReport> reports;
  for (const std::string_view source : {"NCCL RAS", "NCCL RAS, again"}) {
    if (!reports.empty()) {
      std::this_thread::sleep_for(1s);
    }
    const std::optional<ListeningSocket> socket = find_ras_socket(pids);
    if (!socket) {
      break;
    }
    auto report = ask(*socket, source);
    if (!report) {
      break;
    }
    reports.push_back(std::make_shared<const RasReport>(std::move(*report)));
  }
  return reports;
}

}  // namespace gpusleuth
