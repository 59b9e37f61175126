// Inference servers. The figures are made up; the names and the lines' forms are those of the servers' sources.

#include <filesystem>

#include "analysis/serving/served_gpus.hpp"
#include "analysis/serving/server_track.hpp"
#include "doctor_support.hpp"
#include "formats/serving/server_metrics.hpp"
#include "intake/content_kind.hpp"
#include "sources/serving/server_finder.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using namespace std::string_literals;

const ServerLog& server_in(const Facts& facts) { return *facts.jobs.server_logs.at(0); }

std::string vllm_lines(int count, std::string_view figures, int start = 0) {
  std::string text;
  for (int time = start; time < start + (10 * count); time += 10) {
    text += fmt::format(
        "INFO 03-02 {:02}:{:02}:{:02} [loggers.py:1] Engine 000: Avg generation throughput: 90.0 tokens/s, {}\n",
        time / 3600 % 24, time / 60 % 60, time % 60, figures);
  }
  return text;
}

constexpr std::string_view kCalm = "Running: 9 reqs, Waiting: 0 reqs, GPU KV cache usage: 5.0%";
constexpr std::string_view kQueue = "Running: 64 reqs, Waiting: 50 reqs, GPU KV cache usage: 20.0%";

std::string advice_on(const std::string& text) { return judge(text).findings.at(0).action; }

TEST(ServerAdvice, NamesEachServersOwnSetting) {
  EXPECT_THAT(advice_on(paste_of("vLLM interrupts requests")),
              testing::AllOf(HasSubstr("--gpu-memory-utilization"), HasSubstr("lower --max-num-seqs")));
  EXPECT_THAT(advice_on(paste_of("SGLang retracts requests again and again")),
              testing::AllOf(HasSubstr("--mem-fraction-static"), HasSubstr("raise --schedule-conservativeness")));
  EXPECT_THAT(advice_on(paste_of("vLLM runs as many requests as it may")), HasSubstr("Raise --max-num-seqs"));
  EXPECT_THAT(advice_on(paste_of("SGLang runs as many requests as it may")), HasSubstr("Raise --max-running-requests"));
}

TEST(ServerAdvice, LeavesOutWhatIsAlreadySet) {
  const std::string arguments =
      "INFO 03-02 09:00:00 [utils.py:1] non-default args: {'gpu_memory_utilization': 0.97, 'kv_cache_dtype': 'fp8', "
      "'max_num_seqs': 512}\n";
  EXPECT_THAT(advice_on(arguments + paste_of("vLLM interrupts requests")),
              testing::AllOf(Not(HasSubstr("--gpu-memory-utilization")), Not(HasSubstr("fp8"))));
  EXPECT_THAT(advice_on(arguments + paste_of("vLLM runs as many requests as it may")),
              Not(HasSubstr("--max-num-seqs")));
}

TEST(ServerAdvice, AtTheLimitOfRequestsMoreCacheAloneIsNoHelp) {
  EXPECT_THAT(advice_on("non-default args: {'max_num_seqs': 18}\n" + paste_of("requests wait for vLLM's KV cache")),
              HasSubstr("Add replicas. Raising --max-num-seqs helps only with a larger KV cache"));
}

TEST(ServerLogs, AHintIsNeverHealthy) {
  EXPECT_EQ(judge(paste_of("vLLM's log ends in a short queue")).verdict, Verdict::unknown);
  EXPECT_EQ(judge(paste_of("a scrape of vLLM with a queue")).verdict, Verdict::unknown);
  EXPECT_EQ(judge(paste_of("a scrape of vLLM at work")).verdict, Verdict::healthy);
}

TEST(ServerLogs, ABurstThatIsLongOverIsNoAlarm) {
  const Report report = judge(vllm_lines(6, kQueue) + vllm_lines(300, kCalm, 60));
  EXPECT_EQ(report.verdict, Verdict::healthy);
  EXPECT_THAT(report.findings.at(0).ended, HasSubstr("the queue has gone"));
}

TEST(ServerLogs, ALongOneIsThinnedAndKeepsItsTrouble) {
  const std::string text = vllm_lines(9000, kCalm) + vllm_lines(60, kQueue, 90000) + vllm_lines(9000, kCalm, 90600);
  const Facts facts = facts_in(text);
  EXPECT_LT(server_in(facts).engines.begin()->second.size(), 10000U);
  EXPECT_THAT(diagnose_facts({facts}).findings.at(0).summary, HasSubstr("queued for 10 min"));
}

TEST(ServerLogs, EachReadingOfALongLogHasItsOwnFiguresAndQuotesItsOwnLine) {
  for (const std::string_view prefix : {"", " 3: ", "n1: ", "\x1b[1;36m(APIServer pid=41)\x1b[0;0m "}) {
    std::string text;
    for (int line = 0; line < 17000; ++line) {
      const std::string figures = fmt::format("Running: {} reqs, Waiting: 0 reqs, GPU KV cache usage: 5.0%", line);
      text += fmt::format("{0}{1}{0}INFO: 10.0.0.1:80 - \"POST /v1/completions HTTP/1.1\" 200 OK\n", prefix,
                          vllm_lines(1, figures, 10 * line));
    }
    const Facts facts = facts_in(text);
    const std::vector<ServerReading>& readings = server_in(facts).engines.begin()->second;
    EXPECT_EQ(readings.back().running, 16999);
    double seconds = 0;
    for (const ServerReading& reading : readings) {
      ASSERT_EQ(reading.from.line, (2 * reading.running) + 1);
      ASSERT_THAT(reading.from.text, testing::StartsWith(fmt::format("Running: {} reqs", reading.running)));
      seconds += reading.seconds;
    }
    EXPECT_EQ(seconds, 5 + (16999 * 10));
  }
}

TEST(ServerLogs, SglangsRanksCountARetractionOnce) {
  const Facts facts = facts_in(paste_of("SGLang retracts one request"));
  ASSERT_EQ(server_in(facts).engines.size(), 1U);
  EXPECT_EQ(std::ranges::count(server_in(facts).engines.begin()->second, 1, &ServerReading::preemptions), 1);
}

TEST(ServerScrapes, AHelpLineIsNoTablesHeader) {
  EXPECT_EQ(recognise("# HELP DCGM_FI_DEV_GPU_UTIL Share of time in which a kernel ran.\n" +
                      paste_of("a scrape of vLLM at work")),
            ContentKind::output);
}

TEST(ServerScrapes, OldAndNewNamesGiveTheSame) {
  for (const auto& [cache, latency] : {std::pair("gpu_cache_usage_perc", "time_per_output_token_seconds"),
                                       {"kv_cache_usage_perc", "inter_token_latency_seconds"}}) {
    const ServerScrape scrape =
        parse_server_scrape(fmt::format("vllm:{0} 0.5\nvllm:{1}_bucket{{le=\"0.1\"}} 2\nvllm:{1}_bucket{{le=\"0.3\"}} "
                                        "10\nvllm:{1}_bucket{{le=\"+Inf\"}} 10\n"
                                        "vllm:{1}_count 10\nvllm:{1}_sum 2\nvllm:{1}_created 1e9\n",
                                        cache, latency));
    EXPECT_EQ(scrape.present_figures().kv_used, 0.5);
    EXPECT_DOUBLE_EQ(scrape.between_tokens().sum_up().mean, 0.2);
    EXPECT_DOUBLE_EQ(scrape.between_tokens().sum_up().median, 0.175);
  }
}

TEST(ServerScrapes, SglangsRanksAndPrioritiesCountOnce) {
  const ServerScrape scrape = parse_server_scrape(R"(sglang_num_running_reqs{dp_rank="0",tp_rank="0",priority=""} 5
sglang_num_running_reqs{dp_rank="0",tp_rank="0",priority="1"} 2
sglang_num_running_reqs{dp_rank="0",tp_rank="1",priority=""} 5
sglang_num_running_reqs{dp_rank="1",tp_rank="2",priority=""} 7
sglang_realtime_tokens_total{dp_rank="0",mode="decode"} 100
sglang_realtime_tokens_total{dp_rank="0",mode="prefill_cache"} 9000
sglang_generation_tokens_total 60
)");
  EXPECT_EQ(scrape.present_figures().running, 12);
  EXPECT_EQ(scrape.generated_tokens(), 100);
}

// Scrapes every 5 s, of a server whose GPUs cost 1 cent and 100 J a second.
class LiveServer {
 public:
  LiveServer& run(int seconds, EngineScrape gauges, double tokens_per_second) {
    for (int passed = 0; passed < seconds; passed += 5) {
      gauges.generated_tokens = tokens += 5 * tokens_per_second;
      track.add_usage(0.05, 500);
      track.add_scrape({.kind = ServerKind::vllm, .settings = settings, .engines = {{"0", gauges}}}, time_ += 5, "it");
    }
    return *this;
  }

  [[nodiscard]] std::set<std::string> marks() const {
    Facts facts;
    facts.jobs.server_logs = {std::make_shared<const ServerLog>(track.to_log())};
    return marks_of(diagnose_facts({facts}));
  }

  ServerTrack track;
  ServerSettings settings;
  double tokens = 0;

 private:
  double time_ = 0;
};

constexpr EngineScrape kWorking{.running = 9, .waiting = 0, .kv_used = 0.6};
constexpr EngineScrape kResting{.running = 0, .waiting = 0, .kv_used = 0};
constexpr EngineScrape kHolding{.running = 0, .waiting = 0, .kv_used = 0.4};

TEST(LiveServers, AQueueCountsOnceItLastsAndUntilAMinuteAfter) {
  constexpr EngineScrape kQueued{.running = 64, .waiting = 30, .kv_used = 0.2};
  LiveServer server;
  EXPECT_THAT(server.run(60, kWorking, 900).run(20, kQueued, 900).marks(), IsEmpty());
  EXPECT_THAT(server.run(15, kQueued, 900).marks(), ElementsAre("?serving.overloaded"));
  EXPECT_THAT(server.run(50, kWorking, 900).marks(), ElementsAre("?serving.overloaded"));
  EXPECT_THAT(server.run(20, kWorking, 900).marks(), IsEmpty());
}

TEST(LiveServers, ALeakLastsThroughWorkAndEndsWithARestart) {
  LiveServer server;
  EXPECT_THAT(server.run(600, kResting, 0).run(100, kHolding, 0).marks(), IsEmpty());
  EXPECT_THAT(server.run(30, kHolding, 0).marks(), ElementsAre("?serving.kv_leak"));
  EXPECT_THAT(server.run(200, kWorking, 900).marks(), ElementsAre("?serving.kv_leak"));
  server.tokens = 0;
  EXPECT_THAT(server.run(10, kWorking, 900).marks(), IsEmpty());
  EXPECT_EQ(server.track.totals().generated_tokens, 205 * 900);
}

TEST(LiveServers, OneThatHandsItsCacheOnMayHoldItForMinutes) {
  LiveServer server;
  server.settings.transfers_kv = true;
  EXPECT_THAT(server.run(500, kHolding, 0).marks(), IsEmpty());
  EXPECT_THAT(server.run(120, kHolding, 0).marks(), ElementsAre("?serving.kv_leak"));
}

TEST(LiveServers, TokensBearTheCostOfIdleTime) {
  LiveServer server;
  EXPECT_FALSE(is_known(server.run(600, kResting, 0).track.to_log().figures.dollars_per_million));
  const ServerFigures figures = server.run(300, kWorking, 1000).track.to_log().figures;
  EXPECT_DOUBLE_EQ(figures.generated_per_second, 1000);
  EXPECT_NEAR(figures.dollars_per_million, 20, 1e-6);
  EXPECT_NEAR(figures.joules_per_million, 200000, 1e-3);
}

TEST(ServedGpus, AreSplitByMemory) {
  std::vector gpus{make_gpu(0), make_gpu(1)};
  gpus[0].processes = {{{7, {}, 60e9}, {8, {}, 20e9}}};
  gpus[1].processes = {{{8, {}, 20e9}}};
  gpus[0].readings.set(Field::power, 400);
  const ServedGpus served = mark_served_gpus(gpus, std::vector<uint32_t>{7}, "it", "vllm", {{"", 2}});
  EXPECT_DOUBLE_EQ(served.dollars_per_hour, 1.5);
  EXPECT_DOUBLE_EQ(served.watts, 300);
  EXPECT_EQ(server_kind_on(gpus[0], {}), "vllm");
  EXPECT_EQ(server_kind_on(gpus[1], {}), "");
}

// Ten minutes of work, ten at a third of the pace, and twenty of rest.
std::set<std::string> marks_of_a_fading_load(const std::map<std::string, std::string>& traits) {
  Diagnoser diagnoser({});
  const auto gpu = std::make_shared<const Entity>(Entity{EntityKind::gpu, "n1", "0", "H100", "ml/chat", traits});
  for (int time = 0; time < 2400; ++time) {
    Point point{kNow + time, gpu};
    point.values[Signal::gpu_util] = std::array{95, 30, 0, 0}.at(static_cast<size_t>(time / 600));
    point.values[Signal::fb_used] = 80000;
    diagnoser.observe(point);
  }
  return marks_of(std::move(diagnoser).conclude_finally().report);
}

TEST(ServedGpus, MayRestAndSlowDown) {
  EXPECT_THAT(marks_of_a_fading_load({}), testing::IsSupersetOf({"?cause.idle", "?job.slowdown"}));
  EXPECT_THAT(marks_of_a_fading_load({{traits::kServer, "vllm"}}), IsEmpty());
}

// Process 10 is a server of user 1000, and 11 its worker.
class Processes : public testing::Test {
 protected:
  Processes() {
    add_process(10, 1, "python3\0/usr/bin/vllm\0serve\0chat\0"s);
    add_process(11, 10, "VLLM::EngineCore");
  }

  void add_process(int pid, int parent, const std::string& command) const {
    tree.write(fmt::format("proc/{}", pid),
               {{"stat", fmt::format("{} (x) S {} 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 500 0 0\n", pid, parent)},
                {"status", "Name:\tx\nUid:\t1000\t1000\t1000\t1000\n"},
                {"cmdline", command}});
  }

  void listen(std::string_view address, bool in_our_network, int user = 1000) const {
    const std::string row = fmt::format("0: {} 00000000:0000 0A 0:0 00:0 0 {} 0 77 1\n", address, user);
    tree.write("proc/10/net/tcp", row);
    tree.write("proc/self/net/tcp", in_our_network ? row : "");
  }

  void open_file(int number, const std::string& target) const {
    const Folder files = tree.root() / "proc/10/fd";
    std::filesystem::create_directories(files.path());
    std::filesystem::create_symlink(target, files.path(std::to_string(number)));
  }

  void put_in_pod(std::string_view address) const {
    tree.write("proc/10/cgroup", "0::/kubepods/pod12345678-1234-1234-1234-123456789abc/" + std::string(64, 'a') + "\n");
    tree.write("proc/10/net/route", "Iface Destination Gateway\neth0 00000000 0102000A\n");
    tree.write("proc/10/net/fib_trie",
               fmt::format("  |-- 127.0.0.1\n  /32 host LOCAL\n  |-- {}\n  /32 host LOCAL\n", address));
  }

  // Empty for a server that has none.
  [[nodiscard]] std::string address() const {
    const auto found = find_servers(tree.root(), std::vector<uint32_t>{11}, true, {}).at(0).address;
    return found ? fmt::format("{}:{}", found->host, found->port) : "";
  }

  TempTree tree;
};

TEST_F(Processes, AnotherUsersSocketOnTheServersPortIsNotAsked) {
  listen("00000000:1F40", true);
  EXPECT_EQ(address(), "127.0.0.1:8000");
  listen("00000000:1F40", true, 0);
  EXPECT_EQ(address(), "");
}

TEST_F(Processes, WhereItsFilesShowOnlyASocketThatItHoldsIsAsked) {
  listen("00000000:1F40", true);
  open_file(3, "socket:[5]");
  EXPECT_EQ(address(), "");
  open_file(4, "socket:[77]");
  EXPECT_EQ(address(), "127.0.0.1:8000");
  listen("00000000:2328", true);
  EXPECT_EQ(address(), "");
  add_process(10, 1, "vllm\0serve\0--config\0chat.yaml"s);
  EXPECT_EQ(address(), "127.0.0.1:9000");
}

TEST_F(Processes, APodsServerIsReachedAtThePodsAddress) {
  listen("00000000:1F40", false);
  put_in_pod("172.17.0.1\n  /32 host LOCAL\n  |-- 10.0.2.9");
  EXPECT_EQ(address(), "10.0.2.9:8000");
  listen("0100007F:1F40", false);
  EXPECT_EQ(address(), "");
}

TEST_F(Processes, ANetworkThatAUserMadeLeadsNowhere) {
  listen("00000000:1F40", false);
  put_in_pod("169.254.0.9");
  EXPECT_EQ(address(), "");
  put_in_pod("10.0.2.9");
  tree.write("proc/10/cgroup", "0::/user.slice\n");
  EXPECT_EQ(address(), "");
}

TEST_F(Processes, AProgramThatUsesVllmAsALibraryIsNoServer) {
  add_process(10, 1, "python3\0train.py\0--use-vllm\0--port\0008000"s);
  EXPECT_THAT(find_servers(tree.root(), std::vector<uint32_t>{11}, true, {}), IsEmpty());
}

}  // namespace
}  // namespace gpusleuth
