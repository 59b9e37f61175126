#include <unistd.h>

#include <thread>

#include "base/clock.hpp"
#include "base/strings/csv.hpp"
#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/system/child_process.hpp"
#include "base/system/process_stat.hpp"
#include "cli/serve/go_flags.hpp"
#include "cli/serve/serve_flags.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(Text, NumbersMustBeWholeAndFinite) {
  EXPECT_EQ(parse_number<int>(" 42\n"), 42);
  EXPECT_EQ(parse_number<unsigned>("0x1f", 16), 31);
  for (const char* bad : {"", "4x", "inf", "nan", "1e999"}) {
    EXPECT_EQ(parse_number<double>(bad), std::nullopt) << bad;
  }
}

TEST(Text, Globs) {
  EXPECT_TRUE(matches_glob("A*B*C", "AxxByyC"));
  EXPECT_FALSE(matches_glob("AB*BA", "ABA"));
  EXPECT_FALSE(matches_glob("A", "AB"));
}

TEST(Unicode, DecodesUtf16AndDisarmsControlCharacters) {
  EXPECT_EQ(decode_saved_text("\xFE\xFF\0a\xD8\x3D\xDE\x00"sv), "a\xF0\x9F\x98\x80");
  EXPECT_EQ(valid_utf8("\xC0\xAF\xED\xA0\x80").find('/'), std::string::npos);
  EXPECT_EQ(printable("a\x1B[2J\nb"), "a?[2J?b");
}

TEST(Unicode, BrokenSequencesCostNoOtherText) {
  EXPECT_EQ(valid_utf8("caf\xE9\nx\xE2\x82"), "caf\uFFFD\nx\uFFFD\uFFFD");
  EXPECT_EQ(decode_saved_text("\xFF\xFEx\0\x00\xDCy\0"sv), "x\uFFFDy");
  EXPECT_EQ(decode_saved_text("\xFF\xFEx\0\x3D\xD8\n\0y\0"sv), "x\uFFFD\ny");
  EXPECT_EQ(count_characters("\u2514\u2500sda\xFF"), 6);
  std::string text;
  append_utf8(text, 0xD800);
  append_utf8(text, 0x1F600);
  EXPECT_EQ(text, "\uFFFD\U0001F600");
}

TEST(Unicode, APieceOfUtf16MayEndAnywhere) {
  TextDecoder decoder(TextEncoding::utf16_big);
  std::string text;
  for (const char byte : "\0a\xD8\x3D\xDE\x00\0z"sv) {
    text += decoder.decode({&byte, 1});
  }
  EXPECT_EQ(text, "a\U0001F600z");
}

TEST(Csv, AppendingACellIsTheSameAsFormattingIt) {
  for (const char* text : {"", "n1", "a b", "=1", " +1", "a;-1", "a,b", "\"", "a\tb", "\x7F", "\xC3\xA9", "\xFF"}) {
    std::string row;
    append_csv_cell(row, text);
    EXPECT_EQ(row, csv_cell(text));
  }
}

TEST(Timestamp, ReadsTheFormsOfRfc3339AndNoDoubtfulOnes) {
  for (const char* text :
       {"2025-07-14T08:00:00Z", "2025-07-14 08:00Z", "2025-07-14T16:00:00,75+08:00", "2025-07-14 04:30:00 -0330",
        "2025-07-14 10:00:00 +02", "2025-07-14 08:00:00 UTC", "2025-07-14 10:00:00.123456789 +0200 CEST"}) {
    EXPECT_EQ(parse_timestamp(text), 1752480000) << text;
  }
  EXPECT_EQ(parse_timestamp("2025-07-14"), to_unix_seconds({2025, 7, 14}));
  for (const char* text : {"", "1752480000", "07/04/2025 08:00:00", "2025-02-30", "2025-07-14T25:00:00Z",
                           "2025-07-14 08:00:00 CST", "2025-07-14T08:00:0", "2025-07-14T08:00:00Z and more"}) {
    EXPECT_EQ(parse_timestamp(text), std::nullopt) << text;
  }
}

TEST(Files, RefusesAFileOverTheLimit) {
  EXPECT_THAT(error_of(read_file("/dev/zero", 65536)), HasSubstr("limit of 64 KiB"));
}

TEST(ChildProcess, SaysWhyItDidNotStartAndIsReapedOnceBuried) {
  EXPECT_THAT(error_of(ChildProcess::start("no-such-program", {"x"}, {})),
              HasSubstr("cannot run no-such-program: No such file"));
  ChildProcess child = ChildProcess::start("sleep", {"sleep", "1000"}, {}).value();
  EXPECT_FALSE(child.has_ended());
  ChildReaper reaper;
  reaper.kill_and_keep(std::move(child));
  for (const TimePoint end = Clock::now() + 30s; reaper.count_unreaped() > 0 && Clock::now() < end;) {
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_EQ(reaper.count_unreaped(), 0);
}

TEST(GoFlags, EverySpellingBecomesOne) {
  const auto normal = [](const std::vector<std::string>& arguments) {
    return normalise_flags(arguments, serve_flags());
  };
  EXPECT_THAT(normal({"-rbmn", "--f=a=b.csv", "-k=false", "-collect-interval", "-5"}).value(),
              ElementsAre("--replace-blanks-in-model-name=true", "--collectors", "a=b.csv", "--kubernetes=false",
                          "--collect-interval", "-5"));
  EXPECT_THAT(error_of(normal({"--adress", ":1"})), HasSubstr("did you mean --address?"));
  EXPECT_THAT(error_of(normal({"-c"})), HasSubstr("-c needs a value"));
  EXPECT_THAT(error_of(normal({"--once", "true"})), HasSubstr("unexpected argument 'true'"));
}

TEST(Dcgmi, ReadsColumnsByTheirHeader) {
  DmonParser parser;
  EXPECT_FALSE(parser.feed("GPU 0  0.5"));
  parser.feed("#Entity   TENSO   OTHER   GRACT   PCIRX");
  EXPECT_FALSE(parser.feed("ID"));
  const DmonRow row = parser.feed("GPU-I 14   0.250   7   N/A   9223372036854775794").value();
  EXPECT_TRUE(row.is_instance);
  EXPECT_EQ(row.entity, 14);
  EXPECT_EQ(row.readings.get(Field::tensor_active), 0.25);
  EXPECT_FALSE(row.readings.has(Field::graphics_active));
  EXPECT_FALSE(row.readings.has(Field::pcie_rx_bytes));
  EXPECT_FALSE(parser.feed("GPU 0  0.5  1"));
  EXPECT_EQ(parse_dcgm_instance("| -> I 2/13   | GPU Instance (EntityID: 15)  |")->instance_id, 13);
  EXPECT_FALSE(parse_dcgm_instance("|    -> CI 2/13/0 | Compute Instance (EntityID: 15) |"));
}

TEST(Clock, ADeadlineThatHasPassedIsNoEndlessWait) {
  EXPECT_EQ(milliseconds_until(Clock::now() - 1s), 0);
  EXPECT_EQ(milliseconds_until(TimePoint::max()), 60000);
}

TEST(ProcessStat, ANameMayHoldBlanksAndBrackets) {
  const TempTree tree;
  EXPECT_FALSE(read_process_stat(tree.root()));
  tree.write("stat", "7 (a) R (b) D 5 7 7 0 -1 0 9 9 3 4 100 50 200 25 20 0 1 0 1250 0 0\n");
  const ProcessStat stat = read_process_stat(tree.root()).value();
  EXPECT_EQ(stat.name, "a) R (b");
  EXPECT_EQ(stat.state, 'D');
  EXPECT_EQ(stat.parent, 5);
  EXPECT_EQ(stat.major_faults, 7);
  EXPECT_EQ(stat.cpu_seconds, 1.5);
  EXPECT_EQ(stat.reaped_cpu_seconds, 2.25);
  EXPECT_EQ(stat.started, 12.5);
}

TEST(Files, WhatAKilledWriterLeftDoesNotBlockTheNext) {
  const TempTree tree;
  tree.write(fmt::format("state.{}.new", getpid()), "half");
  EXPECT_EQ(error_of(replace_file(tree.root().path("state"), "whole", 0600)), "no error");
  EXPECT_EQ(tree.root().text("state"), "whole");
  EXPECT_THAT(tree.root().list(), ElementsAre("state"));
}

}  // namespace
}  // namespace gpusleuth
