#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth {

// Plain data from a pickle or from JSON, so that one reader serves both. As in a pickle, a value can be an item of
// several containers, and is stored only once. A tree is built with the add functions and set_root(), and then read
// through root().
class DataTree {
 public:
  using Id = uint32_t;
  enum class Kind : uint8_t { null, integer, text, list, map };

  static constexpr Id kNull = 0;
  static constexpr size_t kMostValues = size_t{8} << 20U;
  static constexpr size_t kDeepest = 64;

  // A view of one value. It is valid until the tree is moved or destroyed. Asking for something that the value lacks is
  // no error, and gives null, nothing or zero.
  class Value {
   public:
    Value(const DataTree& tree, Id id) : tree_(&tree), id_(id) {}

    [[nodiscard]] Kind kind() const { return tree_->kind_of(id_); }
    [[nodiscard]] std::optional<int64_t> integer() const;  // also of a text that is a whole number; true is 1
    [[nodiscard]] std::string_view text() const;           // empty for any other kind

    // These go through a list's items or a map's values. `index` must be less than size().
    [[nodiscard]] size_t size() const;
    [[nodiscard]] Value at(size_t index) const;
    [[nodiscard]] Value key_at(size_t index) const;  // of a map

    // Finds a key by a linear search, which suits the small maps of a dump.
    Value operator[](std::string_view key) const;

   private:
    const DataTree* tree_;
    Id id_;
  };

  Id add_integer(int64_t value);
  Id add_text(std::string_view text);
  Id add_container(Kind kind);

  // `container` is a list or a map. A map's items are keys and values in turn.
  void append(Id container, std::span<const Id> items);

  [[nodiscard]] Kind kind_of(Id id) const { return nodes_[id].kind; }

  // Whoever builds the tree must stop once this is true.
  [[nodiscard]] bool is_overfull() const { return nodes_.size() > kMostValues; }

  // Fails if the data is too deep or contains itself, or if a walk through all of it takes more than `most_steps`.
  // A step is one value or 64 bytes of text, and a shared value counts each time that it is reached.
  Status set_root(Id root, size_t most_steps);
  [[nodiscard]] Value root() const { return {*this, root_}; }

 private:
  struct Node {
    Kind kind{};
    uint32_t size = 0;  // of a text
    int64_t value = 0;  // an integer, a text's place in `texts_`, or a container's in `items_`
  };

  Id add(Node node);
  [[nodiscard]] std::span<const Id> items_of(Id id) const;
  Status walk(Id id, size_t depth, size_t& steps_left) const;

  std::vector<Node> nodes_{Node{}};
  std::string texts_;
  std::vector<std::vector<Id>> items_;
  Id root_ = kNull;
};

// Fractions become null. Fails for text that is not one whole JSON document, or is past a limit of DataTree.
Result<DataTree> read_json_tree(std::string_view text);

}  // namespace gpusleuth
