// The fuzzer's targets on their seeds, cut off and damaged. Under the sanitizers this finds any read out of bounds.

#include <algorithm>
#include <random>

#include "support.hpp"
#include "targets.hpp"

namespace gpusleuth {
namespace {

std::vector<std::string> seeds_of(const FuzzTarget& target) {
  const Folder place = Folder(FIXTURES) / target.seeds;
  std::vector<std::string> seeds;
  for (const std::string& name : place.exists(".") ? place.list() : std::vector<std::string>{""}) {
    seeds.push_back(place.read(name).value());
  }
  return seeds;
}

class Parsers : public testing::TestWithParam<size_t> {};

TEST_P(Parsers, SurviveInputThatIsCutOffOrDamaged) {
  const FuzzTarget& target = fuzz_targets()[GetParam()];
  const std::vector<std::string> seeds = seeds_of(target);
  EXPECT_TRUE(std::ranges::any_of(seeds, target.run));
  std::mt19937 chance(20260101);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (const std::string& seed : seeds) {
    for (size_t round = std::clamp<size_t>(20000 / seed.size(), 6, 50); round > 0; --round) {
      const std::string cut_off = seed.substr(0, chance() % seed.size());
      EXPECT_NO_THROW(target.run(cut_off)) << cut_off;
      std::string damaged = seed;
      for (int edit = 0; edit < 4; ++edit) {
        const char other = seed[chance() % seed.size()];
        damaged[chance() % seed.size()] = other;
      }
      EXPECT_NO_THROW(target.run(damaged)) << damaged;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Parsers, testing::Range(size_t{0}, fuzz_targets().size()),
                         [](const auto& one) { return std::string(fuzz_targets()[one.param].name); });

}  // namespace
}  // namespace gpusleuth
