#include "frontend/onnx/own_parser.h"

#include <cstring>

#include "frontend/onnx/fields.h"
#include "support/error.h"
#include "support/os/input_file.h"

namespace onnx2rv::frontend {
namespace {

template <class Value>
concept Numeric = std::is_arithmetic_v<Value>;

/// Whether a field of that type can be read into such a member. Repeated numbers may be packed or not.
template <class Value>
bool fits(WireType type, const Value* /*member*/) {
  if constexpr (std::is_integral_v<Value>) return type == WireType::Varint;
  if constexpr (std::is_same_v<Value, float>) return type == WireType::Fixed32;
  if constexpr (std::is_same_v<Value, double>) return type == WireType::Fixed64;
  return type == WireType::Delimited;
}
template <class Value>
bool fits(WireType type, const std::optional<Value>* /*member*/) {
  return fits(type, static_cast<Value*>(nullptr));
}
template <class Value>
bool fits(WireType type, const std::vector<Value>* /*member*/) {
  return type == WireType::Delimited || fits(type, static_cast<Value*>(nullptr));
}
template <class Value>
bool fits(WireType type, const message::Elements<Value>* /*member*/) {
  return fits(type, static_cast<std::vector<Value>*>(nullptr));
}

template <Numeric Number>
Number takeNumber(std::string_view& run) {
  if constexpr (std::is_integral_v<Number>) return static_cast<Number>(takeVarint(run));
  if (run.size() < sizeof(Number)) throw MalformedMessage();
  Number number{};
  std::memcpy(&number, run.data(), sizeof number);
  run.remove_prefix(sizeof number);
  return number;
}

/// Makes parts of the bytes outlive the parser, without a copy.
class WeightSource {
 public:
  WeightSource(const SharedBytes& contents, std::filesystem::path file)
      : contents_(std::make_shared<const SharedBytes>(contents)), file_(std::move(file)) {}

  SharedBytes share(std::string_view part) const {
    if (!file_.empty() && std::ssize(part) >= kLeastMapped)
      return mapFile(file_, part.data() - contents_->text().data(), std::ssize(part));
    return {contents_, std::as_bytes(std::span(part))};
  }

 private:
  std::shared_ptr<const SharedBytes> contents_;
  std::filesystem::path file_;
};

/// Reads one message. A later field replaces a number or a string, adds to a list, and merges into a message.
class MessageParser {
 public:
  MessageParser(const WeightSource& source, WireReader reader) : source_(source), reader_(reader) {}

  template <class Message>
  void mergeInto(Message& target) {
    while (const std::optional<WireField> field = reader_.next()) {
      Message::fields([&](uint32_t number, auto member) {
        // A field of the wrong type is skipped, like one that is not known.
        if (number != field->number || !fits(field->type, &(target.*member))) return;
        if constexpr (std::is_base_of_v<message::OneOf, Message>) {
          if (!(target.*member)) target = {};
        }
        read(*field, target.*member);
      });
    }
  }

 private:
  template <class Value>
  void read(WireField field, Value& value) const {
    if constexpr (Numeric<Value>) {
      value = takeNumber<Value>(field.payload);
    } else {
      MessageParser(source_, reader_.inside(field)).mergeInto(value);
    }
  }

  static void read(WireField field, std::string& text) { text = field.payload; }
  void read(WireField field, SharedBytes& bytes) const { bytes = source_.share(field.payload); }

  template <class Value>
  void read(WireField field, std::optional<Value>& value) const {
    read(field, value ? *value : value.emplace());
  }

  template <class Value>
  void read(WireField field, std::unique_ptr<Value>& value) const {
    if (!value) value = std::make_unique<Value>();
    read(field, *value);
  }

  template <class Value>
  void read(WireField field, std::vector<Value>& list) const {
    if constexpr (Numeric<Value>) {
      while (!field.payload.empty()) list.push_back(takeNumber<Value>(field.payload));
    } else {
      read(field, list.emplace_back());
    }
  }

  template <class Number>
  void read(WireField field, message::Elements<Number>& elements) const {
    if constexpr (std::is_integral_v<Number>) {
      std::vector<Number> decoded;
      read(field, decoded);
      elements.append(SharedBytes::owning(std::move(decoded)));
    } else {
      if (field.payload.size() % sizeof(Number) != 0) throw MalformedMessage();
      elements.append(source_.share(field.payload));
    }
  }

  const WeightSource& source_;
  WireReader reader_;
};

}  // namespace

template <class Message>
std::optional<Message> parseMessage(const SharedBytes& contents, const std::filesystem::path& file) {
  const WeightSource source(contents, file);
  try {
    Message parsed;
    MessageParser(source, {contents.text(), message::kMostLevels}).mergeInto(parsed);
    return parsed;
  } catch (const MalformedMessage&) {
    return std::nullopt;
  }
}

template std::optional<message::Model> parseMessage(const SharedBytes&, const std::filesystem::path&);
template std::optional<message::Tensor> parseMessage(const SharedBytes&, const std::filesystem::path&);
template std::optional<message::Sequence> parseMessage(const SharedBytes&, const std::filesystem::path&);

}  // namespace onnx2rv::frontend
