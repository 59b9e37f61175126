#pragma once

#include <string_view>

namespace gpusleuth {

// Null where the key is missing or the value is no object. For nlohmann's json and ordered_json.
template <class Json>
const Json& member(const Json& object, std::string_view key) {
  static const Json& absent = *new Json;  // never destroyed, as a tracker's thread may outlive main()
  const auto found = object.find(key);
  if (found == object.end()) {
    return absent;
  }
  return *found;
}

}  // namespace gpusleuth
