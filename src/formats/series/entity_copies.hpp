#pragma once

#include <memory>
#include <unordered_map>

#include "model/readings/series.hpp"

namespace gpusleuth::series {

// Makes changed copies of entities, and returns the same copy each time for the same original, so that consumers can
// still compare addresses. A copy is dropped some time after everyone else has let go of its original.
class EntityCopies {
 public:
  // `change` takes an Entity&. It is called only the first time that an original is seen.
  template <class Change>
  EntityPointer of(const EntityPointer& original, Change change) {
    if (copies_.size() > 2 * alive_) {
      std::erase_if(copies_, [](const auto& entry) { return entry.first.use_count() == 1; });
      alive_ = copies_.size() + 1;
    }
    EntityPointer& copy = copies_[original];
    if (!copy) {
      Entity changed = *original;
      change(changed);
      copy = std::make_shared<const Entity>(std::move(changed));
    }
    return copy;
  }

 private:
  std::unordered_map<EntityPointer, EntityPointer> copies_;
  size_t alive_ = 0;  // how many were left after the last sweep
};

}  // namespace gpusleuth::series
