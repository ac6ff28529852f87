// A profile as one HTML page, which needs no other file, no network and no script.
#pragma once

#include "driver/layers/comparison.h"
#include "driver/profile/profile.h"
#include "frontend/survey.h"

namespace onnx2rv::driver {

struct PageContents {
  std::string title;
  const frontend::Model& model;
  frontend::Survey survey;
  const backend::Program& program;
  const Profile& profile;
  /// The place where the model ran, such as "in QEMU".
  std::string place;
  std::vector<LayerError> errors{};
  /// Advice on a drift, or why there are no errors to show.
  std::string errorNote{};
};

std::string profilePage(const PageContents& contents);

}  // namespace onnx2rv::driver
