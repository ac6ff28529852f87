#include "data/samples.h"

#include <algorithm>
#include <map>

#include "data/input_form.h"
#include "data/tensor_file.h"
#include "support/error.h"
#include "support/text.h"

namespace onnx2rv::data {
namespace {

/// The sizes that the data has chosen so far, and the file that chose each.
class ChosenSizes {
 public:
  /// Returns the shape of one sample of the feed.
  ir::Dims shapeFor(const WantedInput& input, const Feed& feed) {
    OpenDims open(input.shape.begin(), input.shape.end());
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      if (input.dims[axis]) open[axis].reset();
    }
    ir::Dims shape = sampleShapeIn(feed.data.dims(), InputForm{input.name, input.type, open});
    for (size_t axis = 0; axis < input.dims.size(); ++axis) {
      if (input.dims[axis]) choose(*input.dims[axis], shape[axis], feed);
    }
    return shape;
  }

 private:
  void choose(const ir::Dim& dim, int64_t size, const Feed& feed) {
    require(size >= dim.low && size <= dim.high,
            "{0} has the shape {1}, which makes \"{2}\" {3}, but the model is compiled for --dim {2}={4}..{5}; widen "
            "that range, or stack samples that fit along a new first axis",
            feed.source, ir::toString(feed.data.dims()), printable(dim.name), size, dim.low, dim.high);
    const auto& [earlier, source] = sizes_.try_emplace(dim.name, size, feed.source).first->second;
    require(size == earlier, "{} makes \"{}\" {}, and {} makes it {}; the inputs must agree", source,
            printable(dim.name), earlier, feed.source, size);
  }

  std::map<std::string, std::pair<int64_t, std::string>> sizes_;
};

}  // namespace

Samples::Samples(const std::vector<WantedInput>& inputs, const std::vector<Feed>& feeds, std::string_view option) {
  const Feed* several = nullptr;
  ChosenSizes sizes;
  for (const WantedInput& input : inputs) {
    Column& column = columns_.emplace_back(Column{input});
    const std::string name = printable(input.name);
    const auto feed = std::ranges::find(feeds, input.name, &Feed::input);
    require(feed != feeds.end() || input.isState, "input \"{0}\" {1} has no data; give it with {2} {0}=FILE", name,
            ir::toString(input.shape), option);
    if (feed == feeds.end()) continue;
    column.shape = sizes.shapeFor(input, *feed);
    const std::optional<int64_t> count = countSamples(feed->data.dims(), column.shape);
    require(count.has_value(),
            "{} has the shape {}, but input \"{}\" takes {}; give it that shape, or stack such samples along the first "
            "axis",
            feed->source, ir::toString(feed->data.dims()), name, ir::toString(input.shape));
    require(!input.isState || count == 1, "{} holds {} samples, but \"{}\" is state and takes only its first value",
            feed->source, *count, name);
    try {
      column.data = convertData(feed->data, input.type);
    } catch (const UserError& error) {
      fail("{}, for input \"{}\": {}", feed->source, name, error.what());
    }
    column.count = *count;
    if (count == 1) continue;
    if (several != nullptr && count != count_) {
      fail("{} holds {} samples and {} holds {}; each file must hold the same number, or one", several->source, count_,
           feed->source, *count);
    }
    several = &*feed;
    count_ = *count;
  }
}

std::vector<std::optional<ir::Tensor>> Samples::at(int64_t sample) const {
  std::vector<std::optional<ir::Tensor>> tensors;
  for (const auto& [input, data, count, shape] : columns_) {
    std::optional<ir::Tensor>& tensor = tensors.emplace_back();
    if (!data || (input.isState && sample > 0)) continue;
    const size_t size = data->bytes().size() / count;
    const auto bytes = data->bytes().subspan(count == 1 ? 0 : sample * size, size);
    tensor.emplace(data->type(), shape, Bytes(bytes.begin(), bytes.end()));
  }
  return tensors;
}

}  // namespace onnx2rv::data
