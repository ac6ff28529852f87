// The figures of a profile in words, as the terminal and the page both show them.
#pragma once

#include <functional>

#include "driver/profile/profile.h"

namespace onnx2rv::driver {

struct ProfileColumn {
  std::string heading;
  std::function<std::string(const ProfileRow&)> text;
};

/// Returns the columns that say something about this profile.
std::vector<ProfileColumn> profileColumns(const Profile& profile);

/// Returns a text such as "12.5%".
std::string shareText(double share, const Profile& profile);
/// Returns what the shares are shares of, such as "estimated cycles".
std::string_view measureOf(const Profile& profile);
/// Names the row that has no nodes.
std::string_view nameOfRest(const Profile& profile);
/// Returns a text such as "Conv + Relu", which is safe to print.
std::string operatorsOf(const std::vector<ir::Origin>& nodes);

}  // namespace onnx2rv::driver
