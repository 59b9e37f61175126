#include "formats/collectives/pickle.hpp"

#include "formats/collectives/flight_dump.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using namespace std::string_literals;

std::string pickle_of(const std::string& opcodes) { return "\x80\x02" + opcodes + "."; }

TEST(Pickle, GivesItsPlainData) {
  const DataTree tree =
      read_pickle(pickle_of("}(U\001aK\007U\001b]q\000(J\xff\xff\xff\xffM\x00\x01\x88N\x8a\x02\x00\x80"
                            "eU\001ch\000u"s))
          .value();
  EXPECT_EQ(tree.root()["a"].integer(), 7);
  std::vector<std::optional<int64_t>> items;
  const DataTree::Value list = tree.root()["c"];
  items.reserve(list.size());
  for (size_t at = 0; at < list.size(); ++at) {
    items.push_back(list.at(at).integer());
  }
  EXPECT_THAT(items, testing::ElementsAre(-1, 256, 1, std::nullopt, -32768));
  EXPECT_EQ(tree.root()["d"]["e"].kind(), DataTree::Kind::null);
}

TEST(Pickle, ThatWouldImportOrCallIsRefused) {
  for (const char opcode : "c\x93Rbio\x81\x92\x82\x83\x84PQ"s) {
    EXPECT_THAT(error_of(read_pickle(pickle_of("N"s + opcode))), HasSubstr("would import or call code")) << opcode;
  }
}

TEST(Pickle, ThatIsDamagedSaysWhere) {
  for (const std::string& opcodes : {"a"s, "e"s, "h\x05"s, "q\x01"s, "\x86"s, "\xff"s, ""s}) {
    EXPECT_EQ(error_of(read_pickle(pickle_of(opcodes))), "the pickle is damaged at byte 2") << opcodes;
  }
  EXPECT_EQ(error_of(read_pickle(pickle_of("}(Nu"))), "the pickle is damaged at byte 5");
  EXPECT_EQ(error_of(read_pickle(pickle_of("Nr\xff\xff\xff\x7f"))), "the pickle is damaged at byte 3");
  EXPECT_THAT(error_of(read_pickle(pickle_of("\x8d\xff\xff\xff\xff\xff\xff\xff\xff"))), HasSubstr("cut off"));
}

TEST(Pickle, CannotGrowFarBeyondItsSize) {
  std::string doubled = "N";
  for (int level = 0; level < 50; ++level) {
    doubled += "2\x86";
  }
  EXPECT_THAT(error_of(read_pickle(pickle_of(doubled))), HasSubstr("repeats its own data"));
  EXPECT_THAT(error_of(read_pickle(pickle_of("]2a"))), HasSubstr("contains itself"));
  EXPECT_THAT(error_of(read_pickle(pickle_of("N" + std::string(100000, '\x85')))), HasSubstr("more than 64 levels"));
  EXPECT_THAT(error_of(read_json_tree(std::string(100000, '['))), HasSubstr("more than 64 levels"));
}

TEST(RankList, KeepsAnyOrder) {
  for (const std::vector<unsigned>& ranks :
       {std::vector<unsigned>{}, {5}, {0, 1, 2, 3}, {0, 1, 4, 5, 8, 9}, {7, 5, 3, 4}}) {
    EXPECT_EQ(RankList(ranks).expand(), ranks);
  }
}

TEST(FlightDump, OfAnH100GivesItsLastCalls) {
  const std::string bytes = Folder(FIXTURES).read("flight/flight_0").value();
  ASSERT_TRUE(starts_like_flight_dump(bytes));
  const FlightRecord record = parse_flight_dump("run7/flight_0", bytes).value();
  EXPECT_EQ(record.rank, 0U);
  EXPECT_EQ(record.world_size, 2U);
  EXPECT_EQ(record.timeout, 75);
  EXPECT_FALSE(record.was_running);
  ASSERT_EQ(record.entries.size(), 17U);
  EXPECT_TRUE(record.entries[15].is_finished());
  const FlightEntry& last = record.entries.back();
  EXPECT_EQ(std::tuple(last.operation, last.number, last.elements, last.dtype, last.state, last.location->line),
            std::tuple("all_reduce", 21, 1048576U, "Float", FlightEntry::State::queued, 55U));
}

TEST(FlightDump, HasTheRankOfItsNameIfItsGroupsAllowThat) {
  const std::string bytes = Folder(FIXTURES).read("flight/flight_0").value();
  EXPECT_EQ(parse_flight_dump("rank1.pkl.gz", bytes)->rank, 1U);
  EXPECT_EQ(parse_flight_dump("trace_7", bytes)->rank, std::nullopt);
  EXPECT_EQ(parse_flight_dump("node1/trace", bytes)->rank, std::nullopt);
}

TEST(FlightDump, IsNotAProfilersTrace) {
  EXPECT_FALSE(starts_like_flight_dump(R"({"distributedInfo": {"pg_config": [], "nccl_version": "2.28"}})"));
}

}  // namespace
}  // namespace gpusleuth
