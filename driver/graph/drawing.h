// A model's graph as a picture.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "frontend/survey.h"

namespace onnx2rv::driver {

/// Each may be empty. All are escaped here.
struct NodeStyle {
  /// A light colour, in place of that of the operator's family.
  std::string fill{};
  /// One more line in the node's box.
  std::string caption{};
  /// The id of the node's <g> element, whose first <rect> is the box.
  std::string id{};
};

/// An <svg> element that needs no style sheet and no other file. `style` is asked once for each node that is drawn,
/// at any depth. A survey of the model adds the shapes on the edges, and marks the blockers.
std::string graphSvg(const frontend::Model& model, const std::function<NodeStyle(const frontend::GraphNode&)>& style,
                     const frontend::Survey& survey = {});

/// Returns the same picture for Graphviz.
std::string graphDot(const frontend::Model& model, const frontend::Survey& survey);

/// Any bytes as the text of an XML or HTML element, or of a quoted attribute.
std::string escapeMarkup(std::string_view text);

}  // namespace onnx2rv::driver
