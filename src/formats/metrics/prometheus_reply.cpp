#include "formats/metrics/prometheus_reply.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;

// Reads the JSON event by event, since a tree would take twenty times the reply's size. `path_` says where the reader
// is, as in "/data/result//metric/gpu", where an empty step is an element of an array.
class ReplyReader final : public Json::json_sax_t {
 public:
  PrometheusReply reply;
  std::string status;

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(number_unsigned_t value) override { return number(static_cast<double>(value)); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }

  bool string(string_t& text) override {
    if (in_samples_) {
      if (const auto value = parse_number<double>(text); value && !reply.series.empty()) {
        reply.series.back().samples.emplace_back(time_, *value);
      }
    } else if (path_ == "/status") {
      status = text;
    } else if (path_ == "/error") {
      reply.error = text;
    } else if (path_ == "/warnings/") {
      reply.warnings.push_back(text);
    } else if (path_ == "/data/") {
      reply.names.push_back(text);
    } else if (!starts_.empty() && !reply.series.empty()) {
      const std::string_view parent = std::string_view(path_).substr(0, starts_.back());
      if (parent == "/data/result//metric/" || parent == "/data//") {
        reply.series.back().labels.pairs.emplace_back(path_.substr(parent.size()), text);
      }
    }
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (path_ == "/data/result/" || path_ == "/data/") {
      reply.series.emplace_back();
    }
    return enter();
  }

  bool key(string_t& name) override {
    path_.resize(starts_.back());
    path_ += name;
    in_samples_ = path_ == "/data/result//values" || path_ == "/data/result//value";
    return true;
  }

  bool end_object() override {
    in_samples_ = false;
    return leave();
  }

  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_array() override { return leave(); }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) override {
    return false;
  }

 private:
  // A sample is a pair of a time, which is a number, and a value, which is a string.
  bool number(double value) {
    time_ = value;
    return true;
  }

  bool enter() {
    constexpr size_t kDeepest = 32;
    path_ += '/';
    starts_.push_back(path_.size());
    return starts_.size() < kDeepest;
  }

  bool leave() {
    path_.resize(starts_.back() - 1);
    starts_.pop_back();
    return true;
  }

  std::string path_;
  std::vector<size_t> starts_;  // where each open level's key starts in path_
  bool in_samples_ = false;
  double time_ = 0;
};

}  // namespace

Result<PrometheusReply> parse_prometheus_reply(std::string_view json) {
  ReplyReader reader;
  if (!Json::sax_parse(json, &reader) || !is_one_of(reader.status, "success error")) {
    return fail("the reply is not in the format of Prometheus's API");
  }
  if (reader.status == "error" && reader.reply.error.empty()) {
    reader.reply.error = "an error without a message";
  }
  return std::move(reader.reply);
}

}  // namespace gpusleuth
