// The figures of a profile in words, as the terminal and the page both show them.
#pragma once

#include <functional>

#include "driver/profile/profile.h"

namespace onnx2rv::driver {

struct ProfileColumn {
  std::string heading;
  std::function<std::string(const ProfileRow&)> text;
};

/// Those that say something about this profile.
std::vector<ProfileColumn> profileColumns(const Profile& profile);

/// Such as "12.5%".
std::string shareText(double share, const Profile& profile);
/// Such as "estimated cycles": what the shares are shares of.
std::string_view measureOf(const Profile& profile);
/// For the row without nodes.
std::string_view nameOfRest(const Profile& profile);
/// Such as "Conv + Relu", safe to print.
std::string operatorsOf(const std::vector<ir::Origin>& nodes);

}  // namespace onnx2rv::driver
