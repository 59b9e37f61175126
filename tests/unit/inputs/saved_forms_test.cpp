// Whatever an editor, a terminal, a spreadsheet or a carrier of logs does to a file, it must give the same.

#include <algorithm>
#include <random>

#include "doctor_support.hpp"
#include "formats/paste/host_grouping.hpp"
#include "formats/paste/reader.hpp"
#include "formats/settings/baseline_file.hpp"
#include "formats/settings/exporter_config.hpp"
#include "formats/settings/web_config.hpp"
#include "formats/text/line_splitter.hpp"
#include "intake_support.hpp"

namespace gpusleuth {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

std::string each_line(std::string_view text, std::string_view before, std::string_view after = "") {
  std::string out;
  for (const std::string_view line : split_lines(text)) {
    out += fmt::format("{}{}{}\n", before, line, after);
  }
  return out;
}

std::string with_character_replaced(std::string_view text, char from, std::string_view to) {
  return join(split(text, from), to);
}

// Of characters that take up to three bytes.
std::string as_utf16(std::string_view text, bool big_endian) {
  std::string out = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (size_t at = 0; at < text.size();) {
    unsigned code = static_cast<unsigned char>(text[at++]);
    const unsigned trailing = (code >= 0xC0 ? 1U : 0U) + (code >= 0xE0 ? 1U : 0U);
    code &= trailing == 0 ? 0xFFU : 0x3FU >> trailing;
    for (unsigned left = trailing; left > 0; --left) {
      code = (code << 6U) | (static_cast<unsigned char>(text[at++]) & 0x3FU);
    }
    out += {static_cast<char>(big_endian ? code >> 8U : code), static_cast<char>(big_endian ? code : code >> 8U)};
  }
  return out;
}

using Saved = const std::string&;

struct Form {
  std::string_view name;
  std::string (*apply)(Saved);
};

// A text passes through one form of each stage, in this order.
constexpr auto kTerminals = std::to_array<Form>({
    {"colours", [](Saved text) { return each_line(text, "\x1b[1;32m", "\x1b[0m"); }},
    {"no tabs", [](Saved text) { return with_character_replaced(text, '\t', "  "); }},
    {"non-breaking blanks", [](Saved text) { return with_character_replaced(text, ' ', "\xc2\xa0"); }},
    {"empty lines", [](Saved text) { return each_line(text, "", "\n"); }},
});
constexpr auto kCarriers = std::to_array<Form>({
    {"srun", [](Saved text) { return each_line(text, " 3: "); }},
    {"mpirun", [](Saved text) { return each_line(text, "  [1,0]<stdout>:"); }},
    {"mpiexec", [](Saved text) { return each_line(text, "[0] "); }},
    {"pdsh", [](Saved text) { return each_line(text, "gpu-12: "); }},
    {"pdsh with capitals", [](Saved text) { return each_line(text, "DGX-A12: "); }},
    {"dshbak", [](Saved text) { return "----------------\nn1\n----------------\n" + text; }},
    {"kubectl", [](Saved text) { return each_line(text, "[pod/a/b] 2025-03-04T10:00:00.123456789Z "); }},
    {"containerd", [](Saved text) { return each_line(text, "2025-03-04T10:00:00.1234+01:00 stdout F "); }},
    {"an indent", [](Saved text) { return each_line(text, "    ", "  "); }},
    {"a title", [](Saved text) { return "Our run; the second, slow one\n\n" + text; }},
});
constexpr auto kPages = std::to_array<Form>({
    {"a fence", [](Saved text) { return "```text\n" + each_line(text, "") + "```\n"; }},
    {"a quoted fence", [](Saved text) { return each_line("~~~\n" + each_line(text, "") + "~~~\n", "> "); }},
    {"a quote of a quote", [](Saved text) { return each_line(text, ">> "); }},
});
constexpr auto kEditors = std::to_array<Form>({
    {"CRLF", [](Saved text) { return each_line(text, "", "\r"); }},
    {"CR", [](Saved text) { return with_character_replaced(text, '\n', "\r"); }},
    {"a BOM", [](Saved text) { return "\xEF\xBB\xBF" + text; }},
    {"UTF-16", [](Saved text) { return as_utf16(each_line(text, "", "\r"), false); }},
    {"UTF-16BE", [](Saved text) { return as_utf16(text, true); }},
});

// Each form alone, and some seeded chains, by their names.
std::map<std::string, std::string> forms_of(Saved text, const std::vector<std::span<const Form>>& stages,
                                            size_t chains) {
  std::map<std::string, std::string> forms;
  for (const std::span<const Form> stage : stages) {
    for (const Form& form : stage) {
      forms[std::string(form.name)] = form.apply(text);
    }
  }
  std::mt19937 chance(text.size());
  for (; chains > 0; --chains) {
    std::pair<std::string, std::string> chain{"", text};
    for (const std::span<const Form> stage : stages) {
      const Form& form = stage[chance() % stage.size()];
      chain = {fmt::format("{}{}; ", chain.first, form.name), form.apply(chain.second)};
    }
    forms.insert(std::move(chain));
  }
  return forms;
}

std::string fixture(std::string_view name) { return Folder(FIXTURES).read(name).value(); }

TEST(SavedForms, OfAPasteGiveItsFindings) {
  for (const PasteCase& one : paste_cases()) {
    for (const auto& [name, text] : forms_of(one.text, {kTerminals, kCarriers, kPages, kEditors}, 2)) {
      EXPECT_EQ(marks_of(judge(text)), one.findings) << one.title << ": " << name;
    }
  }
}

struct Played {
  std::vector<Point> points;
  std::vector<std::string> notes;
  int starts = 0;

  // "HOST/NAME=VALUE" for each point that has it.
  [[nodiscard]] std::vector<std::string> of(Signal signal) const {
    std::vector<std::string> values;
    for (const Point& point : points) {
      if (point.values.has(signal)) {
        values.push_back(fmt::format("{}/{}={}", point.entity->host, point.entity->name, point.values[signal]));
      }
    }
    std::ranges::sort(values);
    return values;
  }

  // All but the host, which a prefix may name.
  [[nodiscard]] std::multiset<std::string> readings(bool with_times) const {
    std::multiset<std::string> all;
    for (const Point& point : points) {
      std::string line = fmt::format("{} {} {} {} {}", with_times ? point.time : 0, point.entity->name,
                                     point.entity->model, point.entity->trait(traits::kMounts), point.entity->workload);
      for (const SignalInfo& about : kSignals) {
        line += point.values.has(about.signal) ? fmt::format(" {}={}", about.name, point.values[about.signal]) : "";
      }
      all.insert(line);
    }
    return all;
  }
};

Played play(const std::vector<std::string>& files) {
  const TempTree tree;
  for (size_t at = 0; at < files.size(); ++at) {
    tree.write(std::to_string(at), files[at]);
  }
  Played played;
  auto inputs = Intake::open(std::vector{tree.root().path()}, {});
  const auto start = [&] { played = {.starts = played.starts + 1}; };
  EXPECT_TRUE(inputs.value().series().play(start, [&](const Point& point) { played.points.push_back(point); }));
  played.notes = inputs->series().notes();
  std::ranges::copy(inputs->finish().value().inputs.at(0).notes, std::back_inserter(played.notes));
  return played;
}

TEST(SavedForms, OfALogGiveItsReadings) {
  for (const std::string& file : (Folder(FIXTURES) / "series").list()) {
    const std::string plain = fixture("series/" + file);
    const Played wanted = play({plain});
    ASSERT_THAT(wanted.points, Not(IsEmpty())) << file;
    for (const auto& [name, text] : forms_of(plain, {kTerminals, kCarriers, kPages, kEditors}, 12)) {
      // These have no times, and would take the container's, which are all one here.
      if (!is_one_of(file, "dcgmi.txt pmon.txt") || !contains_any(name, "kubectl|containerd")) {
        EXPECT_EQ(play({text}).readings(true), wanted.readings(true)) << file << ": " << name;
      }
    }
  }
}

TEST(SavedForms, OfASettingsFileGiveItsSettings) {
  using Read = std::string (*)(Saved);
  const std::map<std::string, Read> readers{
      {"settings/counters.csv", [](Saved text) { return parse_counters_csv(text, "f").value().counters.at(0).help; }},
      {"settings/config.yaml",
       [](Saved text) { return join(parse_exporter_config(text, "f").value().groups.at(0).gpus, "|"); }},
      {"settings/web.yaml", [](Saved text) { return parse_web_config(text, "f").value().users.at("me"); }},
      {"baseline-1.json", [](Saved text) { return write_baseline(parse_baseline(text, "f").value()); }}};
  for (const auto& [file, read] : readers) {
    for (const auto& [name, text] : forms_of(fixture(file), {kTerminals, kPages, kEditors}, 8)) {
      SCOPED_TRACE(fmt::format("{}: {}", file, name));
      EXPECT_EQ(read(text), read(fixture(file)));
    }
  }
  EXPECT_EQ(parse_counters_csv("Our counters,,\n" + fixture("settings/counters.csv"), "f").value().counters.size(), 2U);
  EXPECT_EQ(error_of(parse_exporter_config("version: 1\ncollection:\n\tinterval: 5s\n", "f")),
            "f:3: not valid YAML: indent with spaces, not with tabs");
}

TEST(SavedForms, OfABundlesFactsGiveItsFindings) {
  const auto marks = [](Saved text) { return marks_of(diagnose_facts(contents_of(text).value().hosts)); };
  const std::string plain = fixture("bundle-1.json");
  ASSERT_THAT(marks(plain), Not(IsEmpty()));
  for (const auto& [name, text] : forms_of(plain, {kPages, kEditors}, 4)) {
    EXPECT_EQ(marks(text), marks(plain)) << name;
  }
}

TEST(SavedForms, Utf16MayBeTornAnywhere) {
  const std::string bytes = as_utf16("a", false) + std::string("\x3d\xd8\x00\xde\n\0b\0", 8);
  for (size_t tear = 2; tear < bytes.size(); ++tear) {
    LineSplitter splitter;
    std::string text;
    for (const std::string& piece : {bytes.substr(0, tear), bytes.substr(tear), std::string()}) {
      piece.empty() ? splitter.close() : splitter.feed(piece);
      for (std::string_view line; splitter.next(line);) {
        text.append(line).append("|");
      }
    }
    EXPECT_THAT(text, testing::EndsWith("a😀|b|")) << tear;
  }
}

// Both kinds of CSV, each with these rows.
std::vector<std::string> csvs_with(char separator, std::string_view rows) {
  return {with_character_replaced("timestamp,DCGM_FI_DEV_FB_USED\n", ',', {&separator, 1}).append(rows),
          with_character_replaced("timestamp,memory.used [MiB]\n", ',', {&separator, 1}).append(rows)};
}

TEST(Spreadsheets, WriteNumbersInManyWays) {
  const std::vector<std::pair<char, std::array<std::string_view, 2>>> cases{
      {',', {"\"60,000\"", "\"1,250.5\""}}, {',', {"6E+04", "1.2505e3"}},   {';', {"60.000", "1.250,5"}},
      {';', {"60 000", "1 250,5"}},         {';', {"60'000", "1'250.5"}},   {'\t', {"60,000", "1250.5"}},
      {'\t', {"60.000", "1250,5"}},         {',', {"60000", "\"1250,5\""}}, {';', {"60000", "1250,500"}}};
  for (const auto& [mark, cells] : cases) {
    const std::string rows = fmt::format("1741082400{0}{1}\n{0}\n1741082401{0}{2}\n", mark, cells[0], cells[1]);
    for (const std::string& text : csvs_with(mark, rows)) {
      const Played played = play({text});
      EXPECT_THAT(played.of(Signal::fb_used), ElementsAre("/0=1250.5", "/0=60000")) << text;
      EXPECT_THAT(played.notes, IsEmpty()) << text;
    }
  }
  for (const std::string& text : csvs_with(';', "1741082400;60.000\n")) {
    EXPECT_THAT(play({text}).notes, Contains(HasSubstr("'60.000' is read as a decimal mark")));
  }
}

TEST(Spreadsheets, WriteDatesInManyWays) {
  const double wanted = play({"timestamp,DCGM_FI_DEV_FB_USED\n2025-03-12 18:00:00,1"}).points.at(0).time;
  for (const std::string_view rows :
       {"12.03.2025 18:00:00;1", "12 Mar 2025 18:00:00;1", "Mar 12, 2025 6:00:00 PM;1", "45728,750000;1",
        "12/03/2025 18:00:00;1\n13/03/2025 18:00:00;1", "3/12/2025 6:00:00 PM;1\n3/13/2025 6:00:00 PM;1"}) {
    for (const std::string& text : csvs_with(';', rows)) {
      const Played played = play({text});
      EXPECT_EQ(played.points.at(0).time, wanted) << text;
      EXPECT_THAT(played.notes, IsEmpty()) << text;
    }
  }
  EXPECT_EQ(play({"timestamp,DCGM_FI_DEV_FB_USED\n20250312180000,1"}).points.at(0).time, wanted);
  for (const std::string& text : csvs_with(',', "12/03/2025 18:00:00,1")) {
    EXPECT_THAT(play({text}).notes, Contains(HasSubstr("month first")));
  }
}

TEST(Tables, NeverTakeOneColumnForAnother) {
  const Played blanks =
      play({"timestamp  gpu DCGM_FI_DEV_FB_USED DCGM_FI_DEV_GPU_UTIL\n2025-03-04 10:00:00  1 5 6\n"
            "2025-03-04 10:00:01  1  7\n"});
  EXPECT_THAT(blanks.of(Signal::fb_used), ElementsAre("/1=5"));
  EXPECT_THAT(blanks.notes, ElementsAre(HasSubstr("its columns are separated by spaces")));

  const Played commas = play({"timestamp,DCGM_FI_DEV_POWER_USAGE,DCGM_FI_DEV_GPU_UTIL\n1,250,5,90\n2,250,80,,\n"});
  EXPECT_THAT(commas.of(Signal::gpu_util), ElementsAre("/0=80"));
  EXPECT_THAT(commas.notes, ElementsAre(HasSubstr("needs quotes")));

  const Played indexed = play({"index,time,timestamp,gpu,DCGM_FI_DEV_GPU_UTIL\n7,0.5,1741082400,3,90\n"});
  EXPECT_THAT(indexed.of(Signal::gpu_util), ElementsAre("/3=90"));
  EXPECT_EQ(indexed.points.at(0).time, 1741082400);

  const Played joined = play({"timestamp,DCGM_FI_DEV_GPU_UTIL\n1,90\ntimestamp,DCGM_FI_DEV_GPU_TEMP\n2,40\n"});
  EXPECT_THAT(joined.of(Signal::gpu_util), ElementsAre("/0=90"));
  EXPECT_THAT(joined.of(Signal::gpu_temp), ElementsAre("/0=40"));
}

TEST(Tables, AreReadAsAPageShowsThem) {
  for (const char* text :
       {"timestamp    name    utilization.gpu [%]\n2025/03/04 10:00:00.000    NVIDIA L4    90 %\n",
        "timestamp    model    DCGM_FI_DEV_GPU_UTIL\n2025-03-04 10:00:00    NVIDIA L4    90\n",
        "| timestamp | model | Dcgm Fi Dev Gpu Util |\n|---|:-:|---|\n| 2025-03-04 10:00:00 | NVIDIA L4 | 90 |\n"}) {
    const Played played = play({text});
    ASSERT_THAT(played.of(Signal::gpu_util), ElementsAre("/0=90")) << text;
    EXPECT_EQ(played.points[0].entity->model, "NVIDIA L4");
    EXPECT_THAT(played.notes, IsEmpty()) << text;
  }
}

TEST(Tables, TakeNoMarkOfDcgmForAReading) {
  const Played played = play({"timestamp,DCGM_FI_DEV_GPU_TEMP\n1,2147483634\n2,140737488355328\n3,40\n"});
  EXPECT_THAT(played.of(Signal::gpu_temp), ElementsAre("/0=40"));
  EXPECT_THAT(played.notes, IsEmpty());
}

// As tools print them when hosts run side by side.
std::string interleaved(std::string_view one, std::string_view other) {
  const auto first = split_lines(one);
  const auto second = split_lines(other);
  std::string out;
  for (size_t at = 0; at < std::max(first.size(), second.size()); ++at) {
    out += fmt::format("{}\n{}\n", at < first.size() ? first[at] : "", at < second.size() ? second[at] : "");
  }
  return out;
}

// Each paste of two hosts' output, with the names that they must get.
std::vector<std::array<std::string, 3>> pastes_of_two(Saved one, Saved other) {
  const auto prefixed = [&](std::string_view a, std::string_view b) {
    return interleaved(each_line(one, a), each_line(other, b));
  };
  const auto banner = [](std::string_view name) { return fmt::format("{0:-<15}\n{1}\n{0:-<15}\n", "", name); };
  return {{"[root@a1 ~]# ./look\n" + one + "me@a2.example.org:~$ ./look\n" + other, "a1", "a2"},
          {"me@head:~$ ssh -p 22 root@a1 ./look\n" + one + "me@head:~$ ssh a2 ./look\n" + other, "a1", "a2"},
          {"$ kubectl exec -n x pa -- ./look\n" + one + "$ kubectl exec -it pb -- ./look\n" + other, "pa", "pb"},
          {banner("a1") + one + banner("a[2-4] (3)") + other, "a1", "a[2-4]"},
          {"a1 | CHANGED | rc=0 >>\n" + one + "a2.example.org | FAILED | rc=1 >>\n" + other, "a1", "a2"},
          {"[1] 10:00:00 [SUCCESS] a1\n" + one + "[2] 10:00:01 [SUCCESS] me@a2\n" + other, "a1", "a2"},
          {prefixed("a1: ", "a2: "), "a1", "a2"},
          {"$ pdsh -w ann,bob ./look\n" + prefixed("ann: ", "bob: "), "ann", "bob"},
          {prefixed("0: ", "1: "), "task 0", "task 1"},
          {prefixed("[pod/pa/main] ", "[pod/pb/main] "), "pa", "pb"}};
}

std::vector<std::string> verdicts(const std::vector<Facts>& hosts) {
  std::vector<std::string> all;
  std::ranges::transform(diagnose_facts(hosts).hosts, std::back_inserter(all), [](const HostReport& host) {
    return fmt::format("{} {}", host.facts.host, name_of(host.verdict));
  });
  return all;
}

std::vector<Facts> hosts_in_files(const std::map<std::string, std::string>& texts) {
  std::vector<paste::ParsedFile> files;
  files.reserve(texts.size());
  for (const auto& [path, text] : texts) {
    files.push_back(paste::read_text(path, text, kNow).value());
  }
  return paste::group_by_host(files);
}

TEST(Hosts, StayApartInOnePaste) {
  for (const auto& [text, first, second] : pastes_of_two(paste_of("a hot GPU"), paste_of("two sound GPUs"))) {
    EXPECT_THAT(verdicts(hosts_in(text)), ElementsAre(first + " warning", second + " healthy")) << text;
  }
  const std::string xid = " kernel: NVRM: Xid (PCI:0000:17:00): 79, gone\n";
  EXPECT_THAT(verdicts(hosts_in("04.03.2025 10:00:00 a1" + xid + "2025/03/04 10:00:00 a2" + xid)),
              ElementsAre("a1 critical", "a2 critical"));
}

TEST(Hosts, StayApartInOneLog) {
  for (const auto& [text, first, second] :
       pastes_of_two("# gpu pwr sm\n0 70 90\n0 70 91\n", "# gpu pwr sm\n0 70 5\n0 70 6\n")) {
    EXPECT_THAT(play({text}).of(Signal::gpu_util),
                ElementsAre(first + "/0=90", first + "/0=91", second + "/0=5", second + "/0=6"))
        << text;
  }
  EXPECT_THAT(play({"hostname, uuid, utilization.gpu [%]\na, GPU-1, 1 %\nb, GPU-2, 2 %\n"}).of(Signal::gpu_util),
              ElementsAre("a/0=1", "b/0=2"));
}

TEST(Hosts, StayApartAcrossFiles) {
  const std::string& sound = paste_of("two sound GPUs");
  EXPECT_THAT(verdicts(hosts_in_files({{"a.txt", paste_of("a hot GPU")}, {"b.txt", sound}})),
              ElementsAre("a.txt warning", "b.txt healthy"));
  EXPECT_THAT(verdicts(hosts_in_files({{"a/smi", sound}, {"a/log", paste_of("an AMD hang")}, {"b/smi", sound}})),
              ElementsAre("a critical", "b healthy"));
  EXPECT_THAT(verdicts(hosts_in_files({{"smi", sound}, {"log", paste_of("an application's Xids")}})),
              ElementsAre("gpu7 healthy"));

  const TempTree tree;
  tree.write("a/facts.json", fixture("bundle-1.json"));
  tree.write("b/facts.json", fixture("bundle-1.json"));
  EXPECT_EQ(Intake::open(std::vector{tree.root().path()}, {}).value().finish().value().hosts.size(), 2U);

  const std::string log = fixture("series/noheader.csv");
  EXPECT_THAT(play({log, log}).notes, Contains(HasSubstr("taken as one machine's")));
  EXPECT_THAT(play({log, fixture("series/dmon.txt")}).notes, Not(Contains(HasSubstr("one machine's"))));
}

std::string collective_test(std::string_view host, double algbw) {
  std::string text = "# nThread 1 nGpus 8 minBytes 8\n";
  for (int rank = 0; rank < 8; ++rank) {
    text += fmt::format("#  Rank  {0} Group  0 Pid 7 on {1} device  {0} [0x1{0}] NVIDIA H100 80GB HBM3\n", rank, host);
  }
  return text + fmt::format("1073741824 268435456 float sum -1 {:.1f} {:.2f} {:.2f} 0\n", 1073741.824 / algbw, algbw,
                            algbw * 1.75);
}

TEST(Hosts, AreThoseThatTestsRanOnAndExplainOnlyTheirOwn) {
  const std::string slow = collective_test("a1", 50);
  const std::string fast = collective_test("a2", 270);
  EXPECT_THAT(verdicts(hosts_in(slow + fast)), ElementsAre("a1 critical", "a2 healthy"));
  EXPECT_THAT(verdicts(hosts_in_files({{"x", slow}, {"y", fast}})), ElementsAre("a1 critical", "a2 healthy"));
  EXPECT_THAT(verdicts(hosts_in(slow)), ElementsAre(" critical"));

  const auto marks_with_loss_on = [&](std::string_view host) {
    return marks_of(
        judge(fmt::format("{}{}Mar  3 10:00:01 {} kernel: NVRM: Xid (PCI:0000:17:00): 79, x\n", slow, fast, host)));
  };
  EXPECT_THAT(marks_with_loss_on("a1"), Contains("<!nccl.low_busbw"));
  EXPECT_THAT(marks_with_loss_on("a2"), Contains("!nccl.low_busbw"));
}

TEST(KernelLogs, CiteTheRightLinesWhereTheyAreSkimmed) {
  const std::string xid = "] NVRM: Xid (PCI:0000:17:00): 79, gone";
  const Facts facts = facts_in(fmt::format(
      "[ 1.000000{0}\r\n\r\n[ 2.000000] usb 1-1: reset\r\n[ 3.000000{0}\x1b[0m\r\n\r\n[ 4.000000{0}\r\n", xid));
  const RepeatedEvent& event = facts.events.at(0);
  EXPECT_EQ(std::tuple(event.count, event.last.line, event.last.uptime),
            std::tuple(3.0, size_t{6}, std::optional(4.0)));
  EXPECT_EQ(event.evidence.back().text, "[ 4.000000" + xid);
}

TEST(Tasks, TellOneStoryInAJobsLog) {
  std::string labelled;
  int task = 0;
  for (const std::string_view line : split_lines(paste_of("a timeout"))) {
    labelled += fmt::format("{}: {}\n", task++, line);
  }
  EXPECT_EQ(facts_in(labelled).nccl_logs.at(0).stalls.size(),
            facts_in(paste_of("a timeout")).nccl_logs.at(0).stalls.size());
}

TEST(Tasks, AreNotSeenInLinesThatAreTorn) {
  const Facts facts = facts_in(
      "n1:1433821:1433821 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC\n"
      "[0] NCCL INFO Channel 01/0 : 0[0] -> 1[1] via P2P/IPC\n"
      "node01:1433821:1433821 [0] NCCL INFO Channel 02/0 : 0[0] -> 1\n[1] via P2P/IPC\n");
  ASSERT_EQ(facts.nccl_logs.size(), 1U);
  EXPECT_EQ(facts.nccl_logs[0].transports.at("P2P").count, 3);
}

TEST(Tasks, KeepATestsTableWholeWhoeverPrintsFirst) {
  const Facts facts = facts_in(
      "3: loading modules\n0: # nThread 1 nGpus 8\n3: n1:5:6 [0] NCCL INFO Using network IB\n"
      "0:   1073741824  268435456  float  sum  -1n1:5:6 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via P2P/IPC\n"
      "0:     10737  100.00  175.00  0\n");
  EXPECT_EQ(facts.collective_tests.at(0).rows.at(0).busbw, 175);
}

TEST(TornRows, AreReadThoughTheLogCameJustBefore) {
  const Facts facts = facts_in(
      "# nThread 1 nGpus 8\nn1:5:6 [0] NCCL INFO Using network IB\n"
      "1073741824  268435456  float  sum  -1n1:5:6 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via P2P/IPC\n"
      "n1:5:6 [0] NCCL INFO Connected all rings\n    10737  100.00  175.00  0\n");
  EXPECT_EQ(facts.collective_tests.at(0).rows.at(0).busbw, 175);
  EXPECT_EQ(facts.nccl_logs.at(0).transports.at("P2P").count, 1);
}

TEST(Containers, LendTheirTimesToALogWithout) {
  const Played played = play({"2025-03-04T10:00:00.000000000Z # gpu pwr sm\n2025-03-04T10:00:05.000000000Z 0 70 90\n"});
  EXPECT_EQ(played.points.at(0).time, 1741082405);
  EXPECT_EQ(facts_in("2025-03-04T10:00:05.000000000Z NVRM: Xid (PCI:0000:17:00): 79, x\n").events.at(0).last.time,
            1741082405);
}

TEST(ManyFiles, ThatEachNeedSortingAreBegunAgainOnce) {
  std::vector<std::string> files(20);
  for (size_t at = 0; at < files.size(); ++at) {
    files[at] = fmt::format("timestamp,host,DCGM_FI_DEV_GPU_UTIL\n1,n{0},1\n5,n{0},1\n9,n{0},1\n3,n{0},1\n", at);
  }
  const Played played = play(files);
  EXPECT_EQ(std::pair(played.starts, played.points.size()), std::pair(2, size_t{80}));
  EXPECT_TRUE(std::ranges::is_sorted(played.points, {}, &Point::time));
}

}  // namespace
}  // namespace gpusleuth
