#include "frontend/states.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "frontend/compose/lengths.h"
#include "support/text.h"

namespace onnx2rv::frontend {
namespace {

size_t positionOf(const std::string& name, std::vector<std::string> names, std::string_view role) {
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  for (std::string& other : names) other = printable(other);
  fail("--state: there is no {} \"{}\"; write --state OUTPUT=INPUT with one of {}", role, printable(name),
       fmt::join(names, ", "));
}

class StateLayout {
 public:
  explicit StateLayout(Builder& builder) : builder_(builder) {}

  /// Returns nothing if the output can never be the input.
  Value asInput(Value output, const Value& input) {
    if (output.type() != input.type() || output.rank() != input.rank()) return {};
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      const Extent own = output.extent(axis);
      const Extent& wanted = input.extent(axis);
      const std::optional<size_t> dim = wanted.isFixed() ? std::nullopt : builder_.dimOf(wanted.length());
      if (!dim && own != wanted) return {};
      const bool carried = dim && builder_.function().dims[*dim].carried;
      if (carried && !next_.contains(*dim)) next_.emplace(*dim, Next{own, checkedSize(own, *dim)});
      if (carried && own.isAsLongAs(next_.at(*dim).computed)) {
        output = truncated(builder_, output, axis, next_.at(*dim).checked);
      } else {
        output = withExtent(builder_, output, axis, carried ? next_.at(*dim).checked : wanted);
      }
    }
    return output;
  }

 private:
  /// The size that a carried dim has after the run.
  struct Next {
    Extent computed;
    Extent checked;
  };

  /// The run fails where the size leaves the dim's range.
  Extent checkedSize(const Extent& extent, size_t index) {
    const Dim& dim = builder_.function().dims[index];
    const Expr size = checkedIndex(reportedLength(extent) - dim.low, dim.high - dim.low + 1) + dim.low;
    const Value length = builder_.addLength(size);
    return {dim.high, length};
  }

  Builder& builder_;
  std::map<size_t, Next> next_;
};

}  // namespace

bool isCarried(const std::string& symbol, const Graph& graph, const ImportOptions& options) {
  return std::ranges::all_of(graph.inputs, [&](const ValueInfo& input) {
    const auto feedsIt = [&](const auto& link) { return link.second == input.name; };
    return !input.shape || std::ranges::find(*input.shape, symbol, &Dimension::symbol) == input.shape->end() ||
           std::ranges::any_of(options.states, feedsIt);
  });
}

void linkStates(Builder& builder, const ImportOptions& options, std::vector<std::pair<std::string, Value>>& outputs) {
  Function& function = builder.function();
  std::vector<std::string> outputNames;
  std::vector<std::string> inputNames;
  outputNames.reserve(outputs.size());
  inputNames.reserve(function.inputs.size());
  for (const auto& output : outputs) outputNames.push_back(output.first);
  for (const Port& input : function.inputs) inputNames.push_back(input.name);

  StateLayout layout(builder);
  for (const auto& [outputName, inputName] : options.states) {
    const StateLink link{positionOf(outputName, outputNames, "output"), positionOf(inputName, inputNames, "input")};
    require(std::ranges::find(function.states, link.input, &StateLink::input) == function.states.end(),
            "--state: input \"{}\" is fed twice", printable(inputName));
    Value& output = outputs[link.output].second;
    const Value input = function.blocks[0].parameters[link.input];
    builder.setOrigin({"State", inputName});
    const Value fitted = layout.asInput(output, input);
    require(static_cast<bool>(fitted),
            "--state {}={}: the output is {}{}{} and the input {}{}, but they must be alike; if the state grows, give "
            "that axis a range, as in --dim NAME=0..100",
            printable(outputName), printable(inputName), nameOf(output.type()),
            isFixed(output.shape()) ? "" : " at most ", ir::toString(output.bounds()), nameOf(input.type()),
            ir::toString(input.bounds()));
    output = fitted;
    function.states.push_back(link);
  }
}

ImportedStream findStream(const Function& function, const StreamRequest& request) {
  const std::string name = printable(request.input);
  std::vector<std::string> names;
  names.reserve(function.inputs.size());
  for (const Port& input : function.inputs) names.push_back(printable(input.name));
  const auto port = std::ranges::find(function.inputs, request.input, &Port::name);
  require(port != function.inputs.end(),
          "--stream: there is no input \"{}\"; write --stream INPUT:AXIS=HOP with one of {}", name,
          fmt::join(names, ", "));
  const size_t input = port - function.inputs.begin();
  require(std::ranges::find(function.states, input, &StateLink::input) == function.states.end(),
          "--stream: input \"{}\" is state too; leave out --stream or that --state", name);
  require(std::ranges::none_of(port->lengths, &std::optional<size_t>::has_value),
          "--stream: the shape of input \"{0}\" has a range, and a window needs a fixed one; give it with --shape "
          "{0}=AxBxC",
          name);
  const int64_t rank = std::ssize(port->dims);
  require(request.axis >= -rank && request.axis < rank && ir::elementCount(port->dims) > 0,
          "--stream: input \"{}\" {} has no axis {} to slide along; the first axis is 0", name,
          ir::toString(port->dims), request.axis);
  const size_t axis = (request.axis + rank) % rank;
  require(request.hop <= port->dims[axis],
          "--stream: a hop of {} is longer than axis {} of input \"{}\" {}; name the axis of time, where the first is "
          "0, or take a shorter hop",
          request.hop, axis, name, ir::toString(port->dims));
  return {input, axis, request.hop};
}

}  // namespace onnx2rv::frontend
