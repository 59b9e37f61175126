#include "formats/cluster/slurm_answers.hpp"

#include "model/jobs/job_name.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

using testing::ElementsAre;

std::string answers() { return read_file(FIXTURES "/cluster/slurm.txt").value(); }

TEST(SlurmAnswers, AReasonsTextIsNotTakenForTheNodesState) {
  EXPECT_THAT(parse_slurm_nodes(answers()),
              ElementsAre(SlurmNode{"n1", "127.0.0.11", {"DOWN", "DRAIN"}, true, "fans [2 of 6] State=IDLE", "rack 7"},
                          SlurmNode{"cpu01", "cpu01", {"IDLE"}}));
}

TEST(SlurmAnswers, AJobIsNamedSoThatARequeueMeansItAlone) {
  const auto job = [](std::string_view id) { return parse_slurm_job(answers(), id).value_or(SlurmJob{"none"}); };
  EXPECT_EQ(job("12").own_name, "12_2");
  EXPECT_EQ(job("21").own_name, "20");
  EXPECT_EQ(job("1").own_name, "none");
  EXPECT_TRUE(job("12").can_be_requeued);
  EXPECT_FALSE(job("30").can_be_requeued);
}

TEST(JobName, IsMatchedWhole) {
  EXPECT_TRUE(is_workload_named("job 71", "71"));
  EXPECT_TRUE(is_workload_named("job 70 + job 71", "71"));
  EXPECT_TRUE(is_workload_named("ml/train-0", "train-0"));
  EXPECT_FALSE(is_workload_named("job 171", "71"));
  EXPECT_FALSE(is_workload_named("ml/pretrain-0", "train-0"));
  EXPECT_FALSE(is_workload_named("", ""));
}

}  // namespace
}  // namespace gpusleuth
