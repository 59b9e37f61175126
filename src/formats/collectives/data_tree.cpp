#include "formats/collectives/data_tree.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

using Id = DataTree::Id;
using Kind = DataTree::Kind;

// The handler of nlohmann's SAX parser. Each of its functions returns false to stop the parser.
class JsonTreeBuilder {
 public:
  using Json = nlohmann::json;

  bool null() { return add(DataTree::kNull); }
  bool boolean(bool value) { return number_integer(static_cast<int64_t>(value)); }
  bool number_integer(int64_t value) { return add(tree_.add_integer(value)); }
  bool number_unsigned(uint64_t value) { return number_integer(static_cast<int64_t>(value)); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return null(); }
  bool string(const std::string& text) { return add(tree_.add_text(text)); }
  bool binary(const Json::binary_t& /*bytes*/) { return null(); }
  bool key(const std::string& text) { return string(text); }
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }
  bool end_object() { return close(Kind::map); }
  bool end_array() { return close(Kind::list); }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    damaged_at_ = position;
    return false;
  }

  Result<DataTree> read(std::string_view text) && {
    if (Json::sax_parse(text, this)) {
      if (Status rooted = tree_.set_root(values_.back(), SIZE_MAX); !rooted) {
        return fail(rooted.error());
      }
      return std::move(tree_);
    }
    if (damaged_at_) {
      return fail("the JSON is cut off or damaged at byte {}", *damaged_at_);
    }
    return fail("the JSON has more than {} levels or {} values", DataTree::kDeepest, DataTree::kMostValues);
  }

 private:
  bool add(Id value) {
    values_.push_back(value);
    return !tree_.is_overfull() && values_.size() <= DataTree::kMostValues;
  }

  bool open() {
    starts_.push_back(values_.size());
    return starts_.size() <= DataTree::kDeepest;
  }

  bool close(Kind kind) {
    const Id container = tree_.add_container(kind);
    tree_.append(container, std::span(values_).subspan(starts_.back()));
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(container);
  }

  DataTree tree_;
  std::vector<Id> values_;      // the items of all open containers
  std::vector<size_t> starts_;  // where those of each begin
  std::optional<size_t> damaged_at_;
};

}  // namespace

std::optional<int64_t> DataTree::Value::integer() const {
  if (kind() == Kind::integer) {
    return tree_->nodes_[id_].value;
  }
  return parse_number<int64_t>(text());
}

std::string_view DataTree::Value::text() const {
  const Node& node = tree_->nodes_[id_];
  if (node.kind != Kind::text) {
    return "";
  }
  return std::string_view(tree_->texts_).substr(static_cast<size_t>(node.value), node.size);
}

size_t DataTree::Value::size() const {
  const size_t items = tree_->items_of(id_).size();
  if (kind() == Kind::map) {
    return items / 2;
  }
  return items;
}

DataTree::Value DataTree::Value::at(size_t index) const {
  if (kind() == Kind::map) {
    index = (2 * index) + 1;
  }
  return {*tree_, tree_->items_of(id_)[index]};
}

DataTree::Value DataTree::Value::key_at(size_t index) const {
  if (kind() != Kind::map) {
    return {*tree_, kNull};
  }
  return {*tree_, tree_->items_of(id_)[2 * index]};
}

DataTree::Value DataTree::Value::operator[](std::string_view key) const {
  if (kind() == Kind::map) {
    const std::span<const Id> items = tree_->items_of(id_);
    for (size_t at = 0; at + 1 < items.size(); at += 2) {
      if (tree_->nodes_[items[at]].size == key.size() && Value(*tree_, items[at]).text() == key) {
        return {*tree_, items[at + 1]};
      }
    }
  }
  return {*tree_, kNull};
}

Id DataTree::add(Node node) {
  nodes_.push_back(node);
  return static_cast<Id>(nodes_.size() - 1);
}

Id DataTree::add_integer(int64_t value) { return add({.kind = Kind::integer, .value = value}); }

Id DataTree::add_text(std::string_view text) {
  const Id id = add({Kind::text, static_cast<uint32_t>(text.size()), std::ssize(texts_)});
  texts_ += text;
  return id;
}

Id DataTree::add_container(Kind kind) {
  items_.emplace_back();
  return add({.kind = kind, .value = std::ssize(items_) - 1});
}

void DataTree::append(Id container, std::span<const Id> items) {
  std::vector<Id>& known = items_[static_cast<size_t>(nodes_[container].value)];
  known.insert(known.end(), items.begin(), items.end());
}

std::span<const Id> DataTree::items_of(Id id) const {
  const Node& node = nodes_[id];
  if (node.kind != Kind::list && node.kind != Kind::map) {
    return {};
  }
  return items_[static_cast<size_t>(node.value)];
}

Status DataTree::set_root(Id root, size_t most_steps) {
  root_ = root;
  return walk(root, 1, most_steps);
}

Status DataTree::walk(Id id, size_t depth, size_t& steps_left) const {
  constexpr size_t kBytesInStep = 64;
  if (depth > kDeepest) {
    return fail("its data has more than {} levels, or contains itself", kDeepest);
  }
  for (const Id item : items_of(id)) {
    const size_t steps = 1 + (nodes_[item].size / kBytesInStep);
    if (steps > steps_left) {
      return fail("it repeats its own data far more often than a real dump does");
    }
    steps_left -= steps;
    if (!items_of(item).empty()) {
      if (Status inner = walk(item, depth + 1, steps_left); !inner) {
        return inner;
      }
    }
  }
  return {};
}

Result<DataTree> read_json_tree(std::string_view text) { return JsonTreeBuilder().read(text); }

}  // namespace gpusleuth
