#pragma once

#include <string_view>

namespace gpusleuth {

// Looks up a key without throwing, in nlohmann's json or ordered_json. Returns a JSON null if the key is missing or
// `object` is not an object, so calls can be nested. The reference is valid as long as `object` is.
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
