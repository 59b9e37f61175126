#include "formats/joblog/line_origin.hpp"

#include "base/strings/pattern.hpp"

namespace gpusleuth::joblog {
namespace {

// Each of these removes one prefix from the line, and returns whether there was one.

bool strip_rank(JobLine& line) {
  static const Pattern rank(R"(^\[rank(\d+)\]: ?)");
  // torchrun's --tee gives the local rank only.
  static const Pattern local_rank(R"(^\[(?:default|trainer|worker)\d+\]:)");
  if (!line.text.starts_with('[')) {
    return false;
  }
  Match match = rank.find(line.text);
  if (match) {
    line.rank_text = match[1];
  } else {
    match = local_rank.find(line.text);
  }
  if (!match) {
    return false;
  }
  line.process = trim(match[0]);
  line.text.remove_prefix(match[0].size());
  return true;
}

// "(RayTrainWorker pid=12, ip=10.0.0.2)", "(VllmWorker rank=1 pid=772)", "(Worker_TP1 pid=772)".
bool strip_actor(JobLine& line) {
  static const Pattern actor(R"(^\((?:[^()]|\([^()]*\)){0,80}?pid=\d+(?:, ip=([\w.:]+))?\) ?|^\(raylet[^)]*\) )");
  static const Pattern rank(R"((?:rank=|_TP|_DP)(\d+) pid)");
  const Match match = actor.find_with_hint(line.text, "(");
  if (!match) {
    return false;
  }
  line.process = trim(match[0]);
  line.host = match[1];
  if (contains(match[0], "Worker")) {
    line.rank_text = rank.find(match[0])[1];
  }
  line.text.remove_prefix(match[0].size());
  return true;
}

bool strip_logger(JobLine& line) {
  static const Pattern logger(
      // vLLM's, glog's, PyTorch's C++ logger's, wandb's and Docker Compose's.
      R"(^(?:([A-Z])[A-Z]{3,7} \d\d-\d\d [\d:.]{8,15} \[?[\w./]+:\d+\]|([IWEF])\d{4} [\d:.]{8,} +\d+ \S+:\d+\]|)"
      R"(\[([IWEF])\d* (?:[\d:.]+ )?\S+:\d+\]|wandb: ([WE])(?:ARNING|RROR)|[a-z][\w.-]*[-_]\d+ +\||)"
      // A date and a time, perhaps with SGLang's rank or TensorFlow's level.
      R"(\[\d{4}-\d\d-\d\d[ T][\d:.,]{8,}(?: DP\d+)?(?: TP(\d+))?(?: [EP]P\d+)*\]|)"
      R"(\d{4}-\d\d-\d\d[ T][\d:.,]{7,}\d(?:Z|: ([IWEF]) \S+:\d+\])?)(?: |$))");
  const Match match = logger.find(line.text);
  if (!match) {
    return false;
  }
  // These groups hold the first letter of a level.
  for (const size_t level : {1U, 2U, 3U, 4U, 6U}) {
    line.is_warning = line.is_warning || (!match[level].empty() && contains("WID", match[level]));
  }
  if (!match[5].empty()) {
    line.rank_text = match[5];
  }
  line.text.remove_prefix(match[0].size());
  return true;
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

JobLine strip_prefixes(std::string_view line) {
  JobLine stripped{line};
  while (strip_rank(stripped) || strip_actor(stripped) || strip_logger(stripped)) {
  }
  return stripped;
}

std::optional<unsigned> rank_in_path(std::string_view path) {
  static const Pattern named(
      R"((?i)(?:^|[^a-z])(?:rank|worker(?:log)?|task)[-_.]?(\d{1,6})(?:[^\d/][^/]*)?(?:/std[^/]*)?$)");
  static const Pattern of_torchrun(R"(attempt_\d+/(\d{1,6})/[^/]+$)");
  if (const Match match = of_torchrun.find(path)) {
    return match.whole(1);
  }
  return named.find(path).whole(1);
}

std::string job_in_path(std::string_view path) {
  static const Pattern attempt(R"([^/]*/attempt_\d+/)");
  static const Pattern id(R"(^slurm-(\d+(?:_\d+)?)|(?:[-_.]|\.[oe]|^)(\d{4,9}(?:_\d+)?)(?:\.[a-zA-Z]+)?$)");
  if (const Match match = attempt.find(path)) {
    return match.text(0);
  }
  if (rank_in_path(path)) {
    return "";
  }
  const Match match = id.find(file_name(path));
  return match.text(1) + match.text(2);
}

}  // namespace gpusleuth::joblog
