#include "formats/joblog/training_figures.hpp"

#include <numeric>

#include "base/strings/pattern.hpp"

namespace gpusleuth::joblog {
namespace {

// Reads a match of kFigure. Where a running mean follows in brackets, it is used, since it is steadier.
std::optional<double> seconds_in(const Match& match) {
  const auto figure = parse_number<double>(first_nonempty({match[3], match[1]}));
  if (figure && match[2] == "ms") {
    return *figure / 1000;
  }
  return figure;
}

}  // namespace

bool shows_work(std::string_view text) {
  static const Pattern work(
      R"((?i)\d%\||\d+/\d+ (?:\[|━|-)|\[ *\d+ ?/ ?\d+ *\]|\d ?(?:it/s|s/it|tok(?:en)?s/s|m?s/step)|throughput|HTTP/1\.1" 200|)"
      R"((?:^|[^a-z])(?:epoch|steps?|iter|iteration|episode|round)[^a-z0-9]{0,12}\d|(?:loss|acc|accuracy|reward)[^a-z0-9]{1,6}(?:\d|nan))");
  return work.find(text).found;
}

void TrainingFigures::parse(const paste::Line& line) {
  if (contains_any(line.text, "oss|OSS")) {
    parse_loss(line);
  }
  if (contains(line.text, "ata")) {
    parse_times(line);
  }
}

void TrainingFigures::parse_loss(const paste::Line& line) {
  // The training's whole loss, and not a part of it such as loss_aux or kl_loss.
  static const Pattern loss(
      R"((?i)(?:^|[^\w/])(?:(?:train|training|total|avg|mean|running|batch|step|epoch)[_/]?)?loss(?:_step)?['"]?[ :=\[(]+(?:tensor\()?(-?(?:nan|inf)\b|-?\d[\d.]*))");
  static const Pattern of_validation(
      R"((?i)(?:^|[^a-z])(?:val|valid|validation|test|testing|eval|dev|best|min|from)\b)");
  // Transformers logs a NaN loss as 0.
  static const Pattern bad_gradient(R"(grad_norm['"]?: '?nan)");
  // Lightning shows NaN until it has a loss.
  static const Pattern is_before_first_step(R"([ |]0/\d)");
  const Match match = loss.find(line.text);
  if (!match || of_validation.find(line.text.substr(0, static_cast<size_t>(match[1].data() - line.text.data())))) {
    return;
  }
  const bool is_nan_or_inf = match[1].back() > '9';
  const bool is_bad = is_nan_or_inf || (match.number(1) == 0 && bad_gradient.find(line.text));
  if (!is_bad) {
    loss_ = {line.evidence()};
  } else if (!is_before_first_step.find(line.text) && loss_.bad_lines++ == 0) {
    loss_.first_bad = line.evidence();
  }
}

void TrainingFigures::parse_times(const paste::Line& line) {
  static constexpr std::string_view kFigure =
      R"(['"]?[ :=]+(\d+\.\d+) ?(ms|s)?(?:, +[\d.]+/s)? *(?:\( *(\d+\.\d+)s?[,)])?)";
  static const Pattern data(
      fmt::format(R"((?i)(?:^|[^\w])data(?:[ _]?load(?:ing|er)?)?(?:[ _]?time| \(t\))?{})", kFigure));
  static const Pattern step(
      fmt::format(R"((?i)(?:(?:batch|step|iter)(?:[ _]?time| \(t\))|(?:^|[^a-z] |[^\w ])time){})", kFigure));
  // Evaluation is lighter than training, and an epoch's first step waits for the workers to start.
  static const Pattern untypical(R"((?i)\b(?:test|val|valid|validation|eval|evaluation)\b|[\[ (] *0+/\d)");
  const std::optional<double> waited = seconds_in(data.find(line.text));
  if (!waited) {
    return;
  }
  const std::optional<double> whole = seconds_in(step.find(line.text));
  if (!whole || *whole <= 0 || *waited > *whole || untypical.find(line.text)) {
    return;
  }
  const auto percent = static_cast<size_t>(std::lround(100 * *waited / *whole));
  if (lines_by_percent_.at(percent)++ == 0) {
    example_by_percent_[percent] = line.evidence();
  }
}

DataWait TrainingFigures::data_wait() const {
  const size_t lines = std::accumulate(lines_by_percent_.begin(), lines_by_percent_.end(), size_t{0});
  size_t below = 0;
  for (const auto& [percent, example] : example_by_percent_) {
    below += lines_by_percent_.at(percent);
    if (2 * below >= lines) {
      return {lines, static_cast<double>(percent) / 100, example};
    }
  }
  return {};
}

}  // namespace gpusleuth::joblog
