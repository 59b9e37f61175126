#pragma once

#include <memory>
#include <unordered_map>

#include "model/readings/series.hpp"

namespace gpusleuth::series {

// One changed copy of each entity, for as long as anyone else holds the original.
class EntityCopies {
 public:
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
  size_t alive_ = 0;
};

}  // namespace gpusleuth::series
