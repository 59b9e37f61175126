#include <random>

#include "analysis/state/state_archive.hpp"
#include "base/files.hpp"
#include "fleet/streaming/embedded_engine.hpp"
#include "fleet_support.hpp"
#include "outputs/analysis/analysis_report.hpp"

namespace gpusleuth {
namespace {

using namespace fleet;
using testing::Contains;
using testing::HasSubstr;

constexpr auto kStartMs = static_cast<int64_t>(Scene::kStart * 1000);

// Spells of all kinds of work, and of silence, that differ with the seed.
std::vector<WireFrame> eventful(unsigned seed, double seconds) {
  MadeUpFleet fleet{.nodes = 3, .gpus = 2, .step = 5.0 + (seed % 7)};
  fleet.job = [=](unsigned /*node*/, double second) {
    return fmt::format("job {}", static_cast<unsigned>(second) / (500 + (seed % 900)));
  };
  return fleet.frames(seconds, [=](unsigned node, unsigned gpu, double second) {
    const std::array kinds{training(), held_back(), spinning(),
                           waiting(0), waiting(40), training({{Signal::gpu_temp, 95}, {Signal::last_xid, 48}}),
                           Values()};
    std::minstd_rand spell((seed * 1000) + (static_cast<unsigned>(second) / 250) + 1);
    spell.discard(node == seed % 3 ? 4 + (gpu * (seed % 2)) : 3);
    Values values = kinds.at(spell() % kinds.size());
    values[Signal::fb_used] += second * 5;
    return values;
  });
}

std::multiset<std::string> embedded(const std::vector<WireFrame>& frames, int64_t until_ms) {
  std::multiset<std::string> records;
  EmbeddedEngine engine([&](const Record& record) { records.insert(write_record(record)); });
  for (const WireFrame& frame : frames) {
    EXPECT_TRUE(engine.observe(encode_frame(frame), until_ms));
  }
  engine.advance(until_ms);
  return records;
}

// As Flink drives it: through bytes alone, with a period's input in any order and some of it twice.
class ByKey {
 public:
  explicit ByKey(unsigned seed) : random_(seed) {}

  std::multiset<std::string> run(const std::vector<WireFrame>& frames, int64_t until_ms) {
    std::map<int64_t, Inputs> periods;
    for (const WireFrame& frame : frames) {
      std::vector<std::string>& own = periods[end_of_period(frame.time_ms)][frame.host];
      own.insert(own.end(), 1 + (random_() % 2), encode_frame(frame));
    }
    for (int64_t end_ms = kStartMs; end_ms <= until_ms; end_ms += kPeriodMs) {
      const bool wakes = random_() % 3 == 0 || end_ms + kPeriodMs > until_ms;
      step(advance_job, jobs_, step(advance_host, hosts_, periods[end_ms], end_ms, wakes), end_ms, wakes);
    }
    return records_;
  }

 private:
  using Inputs = std::map<std::string, std::vector<std::string>>;

  Inputs step(decltype(&advance_host) advance, std::map<std::string, StepResult>& states, Inputs inputs, int64_t end_ms,
              bool wakes) {
    for (const auto& [key, last] : states) {
      if (wakes && last.wake_ms != 0 && last.wake_ms <= end_ms) {
        inputs.try_emplace(key);
      }
    }
    Inputs parts;
    for (auto& [key, input] : inputs) {
      std::ranges::shuffle(input, random_);
      const StepResult& made = states[key] =
          advance(key, states[key].state, std::vector<std::string_view>(input.begin(), input.end()), end_ms).value();
      std::ranges::for_each(made.records, [&](const auto& record) { records_.insert(record.value); });
      std::ranges::for_each(made.parts, [&](const auto& part) { parts[part.key].push_back(part.value); });
    }
    return parts;
  }

  std::minstd_rand random_;
  std::map<std::string, StepResult> hosts_;
  std::map<std::string, StepResult> jobs_;
  std::multiset<std::string> records_;
};

TEST(Stream, SavingAndLoadingAtEveryPeriodChangesNoRecord) {
  std::string all;
  for (unsigned seed = 1; seed <= 12; ++seed) {
    const std::vector<WireFrame> frames = eventful(seed, 1500);
    const auto expected = embedded(frames, kStartMs + 2'400'000);
    ASSERT_EQ(ByKey(seed).run(frames, kStartMs + 2'400'000), expected) << seed;
    all += join(expected, "");
  }
  for (const char* seen :
       {"cause.hang", "cause.starved", "cause.leak", "gpu.hot", "fleet.unreachable", R"("kind":"job")"}) {
    EXPECT_TRUE(contains(all, seen)) << seen;
  }
}

TEST(Stream, RestoringTheAnalyserAnywhereChangesNoFinding) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    std::minstd_rand random(seed);
    const Diagnoser::Settings settings{.horizon = seed % 2 == 0 ? std::optional(600.0) : std::nullopt};
    Diagnoser whole(settings);
    Diagnoser cut(settings);
    for (const WireFrame& frame : eventful(seed, 1500)) {
      for (const Point& point : frame.points) {
        whole.observe(point);
        cut.observe(point);
        if (random() % 150 == 0) {
          const std::string saved = cut.save();
          cut = Diagnoser(settings);
          ASSERT_TRUE(cut.load(saved));
        }
      }
    }
    ASSERT_EQ(analysis_as_json(cut.conclude()), analysis_as_json(whole.conclude())) << seed;
  }
}

TEST(Stream, ASilentHostIsUnreachableAndThenForgotten) {
  const auto records = embedded(
      MadeUpFleet{.nodes = 1}.frames(90, [](unsigned /*node*/, unsigned /*gpu*/, double /*at*/) { return training(); }),
      kStartMs + 90'000'000);
  EXPECT_THAT(records, Contains(HasSubstr(R"("time_ms":1767225810000,"opened":["n0/fleet.unreachable@host"])")));
  EXPECT_THAT(records, Contains(HasSubstr(R"("resolved":["n0/fleet.unreachable@host"],"findings":[],"last":true)")));
}

TEST(Stream, AnAgentsFaultsTravelAndOneOfALaterReleaseIsKept) {
  Finding xid{FindingId::gpu_xid, Severity::critical, {"gpu", PciAddress::parse("0000:3b:00.0"), "", "", 3}, "Xid 79"};
  xid.code = 79;
  xid.host = "n0";
  xid.key = "n0/gpu.xid:79@0000:3b:00.0";
  std::string bytes = encode_frame({"n0", kStartMs, Origin::Kind::live, {}, {xid}});
  const auto judged = [&] {
    const StepResult step =
        advance_host("n0", "", std::array<std::string_view, 1>{bytes}, kStartMs + kPeriodMs).value();
    return read_record(step.records.at(0).value).value().state.findings.at(0);
  };
  EXPECT_EQ(judged().key, xid.key);
  EXPECT_EQ(judged().subject.to_text(), "GPU 3 (0000:3b:00.0)");
  bytes.replace(bytes.find("gpu.xid"), 7, "gpu.new");
  EXPECT_EQ(judged().id, FindingId::fleet_other);
  EXPECT_EQ(judged().severity, Severity::critical);
}

TEST(Stream, DamageIsRefusedAndNeverCrashes) {
  const std::string frame = encode_frame(eventful(1, 10).front());
  const std::array<std::string_view, 1> frames{frame};
  const StepResult step = advance_host("n0", "", frames, kStartMs + kPeriodMs).value();
  EXPECT_TRUE(advance_host("n0", step.state, frames, kStartMs + kPeriodMs).value().late);
  for (size_t at = 0; at < frame.size(); ++at) {
    std::string damaged = frame;
    damaged[at] = static_cast<char>(~damaged[at]);
    for (const std::string& bytes : {damaged, frame.substr(0, at)}) {
      const auto head = check_frame(bytes);
      EXPECT_TRUE(!head ||
                  advance_host(head->host, "", std::array<std::string_view, 1>{bytes}, end_of_period(head->time_ms)));
    }
  }
  for (size_t at = 0; at < step.state.size(); at += 7) {
    std::string damaged = step.state;
    damaged[at] ^= 1;
    EXPECT_THAT(advance_host("n0", damaged, {}, 0).error().message, HasSubstr("damaged"));
  }
  EXPECT_THAT(check_frame(std::string("\x08\x02", 2)).error().message, HasSubstr("version 2"));
}

std::string stored(const char* name) { return read_file(fmt::format("{}/stream/{}", FIXTURES, name)).value(); }

// The files were saved at minute 6 of a hang, which n1 causes.
TEST(Stream, TheStatesAndFramesOfVersion1StillLoad) {
  const int64_t end_ms = kStartMs + 390'000;
  const std::string frame = stored("frame-1.bin");
  const StepResult host =
      advance_host("n0", stored("host-1.bin"), std::array<std::string_view, 1>{frame}, end_ms).value();
  const StepResult later = advance_host("n0", host.state, {}, host.wake_ms).value();
  EXPECT_THAT(later.records.at(0).value, HasSubstr(R"("resolved":["n0/cause.hang@job 1"])"));
  const std::array<std::string_view, 1> parts{host.parts.at(0).value};
  const StepResult job = advance_job("job 1", stored("job-1.bin"), parts, end_ms).value();
  EXPECT_THAT(advance_job("job 1", job.state, {}, job.wake_ms).value().records.at(0).value,
              HasSubstr(R"("resolved":["n1/cause.hang@host#job 1"])"));
  EXPECT_EQ(read_record(stored("record-1.json")).value().state.findings.at(0).id, FindingId::cause_hang);
}

// These were saved at the same moment of such a hang. A row of n0's GPU 1 had failed to remap at second 100.
TEST(Stream, TheStatesOfVersion2StillLoad) {
  const int64_t end_ms = kStartMs + 390'000;
  const std::string frame = stored("frame-1.bin");
  const StepResult host =
      advance_host("n0", stored("host-2.bin"), std::array<std::string_view, 1>{frame}, end_ms).value();
  const StepResult later = advance_host("n0", host.state, {}, host.wake_ms).value();
  EXPECT_THAT(later.records.at(0).value, HasSubstr(R"("resolved":["n0/cause.hang@job 1"])"));
  EXPECT_THAT(later.records.at(0).value, HasSubstr("DCGM_FI_DEV_ROW_REMAP_FAILURE is 1 at 2026-01-01T00:01:40Z"));
  const std::array<std::string_view, 1> parts{host.parts.at(0).value};
  const StepResult job = advance_job("job 1", stored("job-2.bin"), parts, end_ms).value();
  EXPECT_THAT(advance_job("job 1", job.state, {}, job.wake_ms).value().records.at(0).value,
              HasSubstr(R"("resolved":["n1/cause.hang@host#job 1"])"));
}

TEST(Stream, ASavedNumberKeepsEveryBit) {
  for (const double number : {0.0, -0.0, 1.0, 60000.0, 0.1, -1767225600.123, 5e-324, HUGE_VAL, kUnknown}) {
    double loaded = 7;
    ASSERT_TRUE(analysis::deserialize_state(analysis::serialize_state(number), loaded));
    EXPECT_EQ(std::bit_cast<uint64_t>(loaded), std::bit_cast<uint64_t>(number));
  }
  EXPECT_EQ(analysis::serialize_state(0.1).size() - analysis::serialize_state(60000.0).size(), 5);
}

}  // namespace
}  // namespace gpusleuth
