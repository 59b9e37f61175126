// How findings on a live node end, and what is kept between runs.

#include "analysis/live/live_facts.hpp"
#include "doctor/counter_growth.hpp"
#include "doctor_support.hpp"
#include "model/facts/facts_json.hpp"
#include "store/redactor.hpp"
#include "store/state_folder.hpp"

namespace gpusleuth {
namespace {

// A node whose one GPU answers, and logged these Xids ten minutes ago.
Facts node_with(std::initializer_list<std::string_view> xids) {
  std::string log;
  for (const std::string_view xid : xids) {
    log += fmt::format("2025-12-31T23:50:00+00:00 n1 kernel: {}{}\n",
                       xid.starts_with("NVRM") ? "" : "NVRM: Xid (PCI:0000:17:00): ", xid);
  }
  Facts facts = facts_in(log);
  facts.live_at = kNow;
  facts.add(GpuFacts{.index = 0, .pci = PciAddress{0, 0x17}, .listed = Evidence()});
  return facts;
}

std::string ending_of(const Facts& facts) { return diagnose_facts({facts}).findings.at(0).ended; }

TEST(Endings, AJobsErrorEndsWithTheJob) {
  Facts facts = node_with({"94, pid=70, name=train, Contained"});
  EXPECT_EQ(ending_of(facts), "");
  facts.gpus[0].users = {{{.pid = 70, .started = kNow - 3600}}};
  EXPECT_EQ(ending_of(facts), "");
  facts.gpus[0].users = {{{.pid = 70, .started = kNow - 5}, {.pid = 71}}};
  EXPECT_EQ(ending_of(facts), "the job has ended");
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::healthy);

  facts.gpus[0].users = std::vector<GpuUser>();
  facts.gpus[0].set(Field::fb_used, 60000, {});
  EXPECT_EQ(ending_of(facts), "");
}

TEST(Endings, AMemoryErrorEndsOnceTheResetHasClearedItsCounts) {
  Facts facts = node_with({"48, DBE"});
  GpuFacts& gpu = facts.gpus[0];
  gpu.users = std::vector<GpuUser>();
  gpu.set(Field::ecc_dbe_aggregate, 1, {});
  gpu.set(Field::ecc_dbe_volatile, 0, {});
  gpu.set(Field::remap_pending, 1, {});
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::critical);
  gpu.set(Field::remap_pending, 0, {});
  EXPECT_EQ(ending_of(facts), "the GPU was reset");
}

TEST(Endings, TheDriverNoLongerAsksForTheReset) {
  Facts facts =
      node_with({"119, Timeout", "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"});
  facts.gpus[0].set(GpuDetail::recovery_action, 1, {});
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::critical);
  facts.gpus[0].set(GpuDetail::recovery_action, 0, {});
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::healthy);

  Facts never_asked = node_with({"119, Timeout"});
  never_asked.gpus[0].set(GpuDetail::recovery_action, 0, {});
  EXPECT_EQ(ending_of(never_asked), "");
}

TEST(Endings, AReloadEndsOnlyWhatCameBeforeItOnAGpuThatAnswers) {
  constexpr std::string_view kLoad = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  570.86.15  Thu";
  EXPECT_EQ(ending_of(node_with({kLoad, "79, gone"})), "");
  Facts facts = node_with({"79, gone", kLoad});
  EXPECT_EQ(ending_of(facts), "the driver was loaded again");
  facts.gpus[0].trouble = {GpuState::lost, {}};
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::critical);
}

TEST(Endings, TheEnergyCounterShowsAReset) {
  PreviousReadings memory;
  const auto look = [&](double time, double millijoules) {
    Facts facts = node_with({"74, NVLink"});
    facts.live_at = time;
    facts.gpus[0].set(Field::energy, millijoules, {});
    doctor::compare_with_previous_readings(facts, memory, 0);
    return ending_of(facts);
  };
  EXPECT_EQ(look(kNow - 900, 9e12), "");
  EXPECT_EQ(look(kNow - 500, 1e6), "") << "the reset may have come before the Xid";
  EXPECT_EQ(look(kNow, 5e7), "");
  EXPECT_EQ(look(kNow + 60, 1e6), "the GPU was reset");
  EXPECT_EQ(look(kNow + 600, 9e12), "the GPU was reset");
  EXPECT_EQ(look(kNow + 86400, 1e6), "the GPU was reset");
  EXPECT_EQ(look(kNow, 9e12), "") << "the clock was set back, so when that reset came is not known";
}

TEST(Counters, AreJudgedByGrowthAndHeldAsLongAsAsked) {
  for (const double hold : {0.0, 600.0}) {
    PreviousReadings memory;
    const auto look = [&](double seconds, double flaps, double replays) {
      Facts facts{.live_at = kNow + seconds};
      facts.add(GpuFacts{.index = 0,
                         .listed = Evidence(),
                         .errors = {{ErrorCount::Kind::link_recovery, "flaps", flaps},
                                    {ErrorCount::Kind::pcie_replay, "replays", replays}}});
      doctor::compare_with_previous_readings(facts, memory, hold);
      return diagnose_facts({facts}).suspect;
    };
    EXPECT_EQ(look(0, 500, 1e6), std::nullopt);
    EXPECT_EQ(look(10, 501, 1e6 + 20), Layer::p2p);
    EXPECT_EQ(look(20, 501, 1e6 + 20), hold > 0 ? std::optional(Layer::p2p) : std::nullopt);
    EXPECT_EQ(look(700, 501, 1e6 + 300), std::nullopt);
    EXPECT_EQ(look(710, 501, 1e6 + 9000), Layer::pcie);
    EXPECT_EQ(look(720, 0, 0), std::nullopt);
  }
}

TEST(Counters, TakeBoundedMemoryOverAWeek) {
  PreviousReadings memory;
  for (int second = 0; second < 7 * 86400; second += 50) {
    Facts facts{.live_at = kNow + second,
                .gpus = {{.index = 0, .errors = {{ErrorCount::Kind::pcie_replay, "replays", 1.0 * second}}}}};
    doctor::compare_with_previous_readings(facts, memory, 600);
  }
  EXPECT_LE(memory.counters.begin()->second.readings.size(), 13U);
}

TEST(Looks, MustAgreeBeforeAReadingCountsAgainstAGpu) {
  LiveFacts live;
  Frame frame{.gpus = {make_gpu(0)}};
  const auto look = [&](double clock, double events) {
    Readings& readings = frame.gpus[0].readings;
    readings.set(Field::gpu_util, 100);
    readings.set(Field::sm_clock, clock);
    readings.set(Field::clock_events, events);
    frame.tick += 5s;
    return marks_of(diagnose_facts({live.update(frame)}));
  };
  using Marks = std::set<std::string>;
  EXPECT_EQ(look(1900, 0), Marks());
  EXPECT_EQ(look(200, 8), Marks());
  EXPECT_EQ(look(200, 0), Marks());
  EXPECT_EQ(look(200, 0), Marks{"?gpu.clock_stuck"});
  EXPECT_EQ(look(1900, 0), Marks());
}

TEST(StoredFormats, OfVersionOneStillOpenWhole) {
  const Folder fixtures(FIXTURES);
  const std::string stored = fixtures.read("bundle-1.json").value();
  const Facts facts = read_facts(stored).value();
  const std::string again = write_facts(facts);
  // A key that a later release no longer knew would be missing here. The first line holds the version.
  for (std::string_view line : split_lines(cut(stored, "\n").second)) {
    line = trim(line);
    EXPECT_TRUE(contains(again, line.substr(0, line.find_last_not_of(',') + 1))) << line;
  }
  EXPECT_EQ(diagnose_facts({facts}).verdict, Verdict::critical);

  const TempTree node;
  node.write("proc/sys/kernel", {{"hostname", "n1"}, {"random/boot_id", "boot-1"}});
  const StateFolder state(fixtures.path("state-1"), node.root());
  EXPECT_EQ(state.acknowledgements().at("gpu.xid:74@0000:17:00.0").uptime, 50);
  EXPECT_EQ(state.memory().counters.at("mlx5_0/1 link_downed").readings.at(0).value, 3);
  EXPECT_EQ(state.memory().gpus.at("0000:17:00.0").reset_after, 1767225000);
  node.write("proc/sys/kernel/random/boot_id", "boot-2");
  EXPECT_TRUE(StateFolder(fixtures.path("state-1"), node.root()).acknowledgements().empty());
}

TEST(StoredFormats, OfALaterReleaseOrDamagedAreRefusedClearly) {
  EXPECT_THAT(error_of(read_facts(R"({"gpusleuth_facts": 3, "node": {}})")), HasSubstr("use a newer release"));
  EXPECT_THAT(error_of(read_facts(R"({"gpusleuth_facts": 1, "node": {"gpus": 4}})")), HasSubstr("damaged"));
}

TEST(Redaction, ReplacesEachNameAlikeAndLeavesTheToolsWords) {
  const TempTree node;
  node.write("proc/sys/kernel/hostname", "dgx-17.lab.acme.com");
  node.write("etc/passwd",
             "daemon:x:1:1::/:/bin/false\nmaria:x:1001:1001::/home/maria:/bin/sh\nnvidia:x:1000:1000::/:/bin/sh\n");
  Redactor redactor(node.root());
  redactor.learn_from("Serial Number : 1654923017741\nNode GUID: 0xa088c2030012abcd\n/home/li.wei/train.py");
  const auto redact = [&](std::string_view text) { return redactor.redact(text); };
  EXPECT_EQ(redact("DGX-17.lab.acme.com dgx-17-ib dgx-170"), "host-1.example.invalid host-1-ib dgx-170");
  EXPECT_EQ(redact("<serial>1654923017741</serial> maria mariadb"), "<serial>0000000000001</serial> user-1 mariadb");
  EXPECT_THAT(redact("/home/li.wei/x"), testing::MatchesRegex("/home/user-[0-9]/x"));
  EXPECT_EQ(redact("0xa088c2030012abcd a088:c203:0012:abcd"), "0x0000000000000002 0000:0000:0000:0002");
  EXPECT_EQ(redact("10.1.2.3<40> 10.1.2.4 10.1.2.3 fe80::a288:c2ff:fe12:1 b8:3f:d2:01:02:03"),
            "198.18.0.2<40> 198.18.0.3 198.18.0.2 2001:db8::3 00:00:00:00:00:03");
  const std::string log =
      R"(enx0c42a1b2c3d4 acct="jsmith" /scratch/kim/x //fs3.corp.acme.com/a server filer9.corp.acme.com error 10.9.8.6.988 2620:10d:c0a8::/48 serial_number(S6EWNE0R123456))";
  redactor.learn_from(log);
  for (const std::string_view word : split_words("0c42a1 jsmith kim fs3 filer9 acme 10.9.8.6 2620 S6EW")) {
    EXPECT_THAT(redact(log), Not(HasSubstr(std::string(word))));
  }
  const std::string tools =
      "nvidia 0000:3b:00.0 (PCI:0000:3b:00) 12:30:56 550.54.15 96.00.74.00.01 28.39.1002 127.0.0.1 std::abs daemon";
  EXPECT_EQ(redact(tools), tools);
}

}  // namespace
}  // namespace gpusleuth
