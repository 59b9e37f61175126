#pragma once

// What is known of an inference server, whether from its metrics or from its log.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/evidence.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

enum class ServerKind : uint8_t { vllm, sglang };

// "vllm", for labels and keys.
constexpr std::string_view name_of(ServerKind kind) { return kind == ServerKind::vllm ? "vllm" : "sglang"; }

// "vLLM", for people.
constexpr std::string_view title_of(ServerKind kind) { return kind == ServerKind::vllm ? "vLLM" : "SGLang"; }

// The kind of a finding's subject, whose name is the server's.
inline constexpr std::string_view kServerSubject = "server";

// The state of one engine at one time. An engine has its own scheduler and KV cache, and a server with data parallelism
// has several. Numbers that the server does not give are kUnknown.
struct ServerReading {
  double seconds = 0;         // since the reading before, less any long silence
  double running = kUnknown;  // requests
  double waiting = kUnknown;  // requests that wait for room, but not those that wait for a transfer or an adapter
  double kv_used = kUnknown;  // 0 to 1
  double preemptions = 0;     // since the reading before, as far as the server tells of them
  double generated_per_second = kUnknown;  // tokens
  double prompt_per_second = kUnknown;     // tokens
  Evidence from;
};

// The settings of a server on which our advice depends.
struct ServerSettings {
  double most_running = kUnknown;  // requests, in each engine
  double memory_share = kUnknown;  // of a GPU's memory, 0 to 1
  bool has_small_kv_type = false;  // 8 bits or fewer
  bool transfers_kv = false;       // it holds a request's cache until another server has fetched it
};

// In seconds.
struct Latency {
  double mean = kUnknown;
  double median = kUnknown;
  double p95 = kUnknown;
};

// A server's performance in a few numbers. For a live server they cover the last minute, and cost and energy the last
// ten. For a log they cover the time in which the server worked. For a saved scrape they are of that moment, and the
// latencies cover the time since the server started.
struct ServerFigures {
  double running = kUnknown;
  double waiting = kUnknown;
  double kv_used = kUnknown;  // of the fullest engine
  double generated_per_second = kUnknown;
  double prompt_per_second = kUnknown;
  Latency first_token;
  Latency next_token;
  double dollars_per_million = kUnknown;  // generated tokens
  double joules_per_million = kUnknown;
};

// All that is known of one inference server.
struct ServerLog {
  enum class Origin : uint8_t { live, log, saved_scrape };

  Origin origin{};
  std::optional<ServerKind> kind;  // absent for a given address that has never answered
  std::string name;                // a live server's address, or a file's path
  std::string model;
  ServerSettings settings;
  std::map<std::string, std::vector<ServerReading>> engines;  // by their number, oldest reading first
  ServerFigures figures;

  // Of a live server.
  std::string workload;
  std::vector<std::string> gpus;  // "0", or "0.3" for an instance
  bool has_answered = false;
  std::string problem;  // why its metrics cannot be read now; else empty

  // Of a log.
  std::optional<Evidence> leak_message;  // the server's own check has found one
  bool lacks_engines = false;            // the server has more engines than are kept here

  // Of a saved scrape, since the server's start.
  std::optional<Number> preemptions;
  double finished_requests = kUnknown;
};

// Its figures as a phrase, such as "1200 tokens/s generated, 14 running, 0 waiting". Empty if none is known.
std::string describe_figures(const ServerFigures& figures);

}  // namespace gpusleuth
