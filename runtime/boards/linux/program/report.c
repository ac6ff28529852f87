/* What the program prints. */
#include "model.h"
#include "program.h"

enum { SHOWN_VALUES = 12 };

void append_shape_of(struct buffer* text, const struct tensor* tensor) {
  append(text, "[");
  for (int index = 0; index < tensor->rank; ++index) {
    const struct axis* const axis = &tensor->axes[index];
    if (index > 0) append(text, ", ");
    if (axis->dim == NONE) append(text, axis->length_offset == NONE ? "%l" : "up to %l", axis->bound);
    if (axis->dim != NONE)
      append(text, "%s=%l..%l", model.dims[axis->dim].name, model.dims[axis->dim].low, model.dims[axis->dim].high);
  }
  append(text, "]");
}

static void append_tensors(struct buffer* text, const char* heading, const struct tensor* tensors, int count) {
  if (count > 0) append(text, "\n%s:\n", heading);
  for (const struct tensor* tensor = tensors; tensor != tensors + count; ++tensor) {
    append(text, "  \"%s\": %s ", tensor->label, tensor->type_name);
    append_shape_of(text, tensor);
    if (tensor->is_state) append(text, ", state: zeros at first, unless a file is given");
    append(text, tensor->file_name ? ", written as %s\n" : "\n", tensor->file_name);
  }
}

void print_help(void) {
  struct buffer text = {0};
  append(&text,
         "A neural network, compiled by onnx2rv %s: %s on %s, %l multiply-accumulates, an arena of %l bytes.\n\n"
         "Usage: %s [--input] [NAME=]FILE.npy ... [--output-dir DIR] [OPTIONS]\n",
         model.version, model.precision, model.march, model.macs, (int64_t)MODEL_ARENA_SIZE, options.program);
  append_tensors(&text, "Inputs", model.inputs, model.input_count);
  append_tensors(&text, "Outputs", model.outputs, model.output_count);
  append(&text,
         "\nOptions:\n"
         "  -i, --input [NAME=]FILE  A .npy file. Those without a name go to the inputs in order\n"
         "  --output-dir DIR         Write the outputs there\n"
         "  --repeat N               Run everything N times, and report the time of an inference\n"
         "  --time                   The same, for about a second. Without files, both run on zeros\n"
         "%s"
         "  --json                   Print one JSON value, and nothing else\n"
         "  -h, --help, --version\n\n"
         "A file may stack several samples along its first axis. They run in turn, an input with one sample repeats,\n"
         "state carries over, and the outputs are joined along their first axis.\n"
         "Exit status: 0 done; 1 a problem with the data or the machine; 2 wrong usage.\n",
         model.dim_count > 0 ? "  --dim NAME=N             A size that no file sets, as when timing on zeros\n" : "");
  print(&text);
}

/* For an output that is a list of scores, or a batch of such lists: their length. Otherwise 0. */
static size_t class_count_of(const struct tensor* output, const struct array* values) {
  int64_t count = 1, longest = 0;
  for (int axis = 0; axis < output->rank; ++axis) {
    const struct axis* const facts = &output->axes[axis];
    if (facts->length_offset != NONE && (axis > 0 || output->rank != 2)) return 0;
    count *= facts->bound;
    if (facts->bound > longest) longest = facts->bound;
  }
  const int is_one_list = count == longest && (output->rank == 0 || output->axes[0].length_offset == NONE);
  const int64_t classes = is_one_list ? count : output->rank == 2 ? output->axes[1].bound : 0;
  return classes > 1 && values->data.size > 0 ? (size_t)classes : 0;
}

static void append_best_classes(struct buffer* text, const struct array* scores, size_t classes, size_t most,
                                const char* separator) {
  const size_t lists = (size_t)element_count(&scores->shape) / classes;
  for (size_t list = 0; list < lists && list < most; ++list) {
    size_t best = 0;
    double highest = -__builtin_inf();
    for (size_t number = 0; number < classes; ++number) {
      const double score = real_at(scores, list * classes + number);
      if (score > highest) highest = score, best = number;
    }
    append(text, "%s%u", list > 0 ? separator : "", (uint64_t)best);
  }
  if (lists > most) append(text, " ...");
}

static void append_summary(struct buffer* text, int index, const struct array* values) {
  const struct tensor* const output = &model.outputs[index];
  const size_t count = (size_t)element_count(&values->shape);
  append(text, "output %d \"%s\": %s %S\n", index, output->label, output->type_name, &values->shape);
  if (count == 0) return;
  append(text, "  values ");
  double low = real_at(values, 0), high = low;
  for (size_t position = 0; position < count; ++position) {
    if (position < SHOWN_VALUES) append(text, " "), append_element(text, values, position);
    const double value = real_at(values, position);
    if (value < low) low = value;
    if (value > high) high = value;
  }
  append(text, "%s\n  range   %g to %g\n", count > SHOWN_VALUES ? " ..." : "", low, high);
  const size_t classes = class_count_of(output, values);
  if (classes == 0) return;
  append(text, "  argmax  ");
  append_best_classes(text, values, classes, SHOWN_VALUES, " ");
  append(text, "\n");
}

static void append_json(struct buffer* text, int index, const struct array* values) {
  const struct tensor* const output = &model.outputs[index];
  append(text, "%s{\"name\": %j, \"type\": %j, \"shape\": %S", index > 0 ? ", " : "", output->label, output->type_name,
         &values->shape);
  const size_t classes = class_count_of(output, values);
  if (classes > 0) {
    append(text, ", \"argmax\": [");
    append_best_classes(text, values, classes, SIZE_MAX, ", ");
  }
  append(text, classes > 0 ? "]}" : "}");
}

/* Shell's sort. */
static void sort(int64_t* numbers, size_t count) {
  for (size_t gap = count / 2; gap > 0; gap = gap == 2 ? 1 : gap * 5 / 11) {
    for (size_t next = gap; next < count; ++next) {
      const int64_t held = numbers[next];
      size_t place = next;
      for (; place >= gap && numbers[place - gap] > held; place -= gap) numbers[place] = numbers[place - gap];
      numbers[place] = held;
    }
  }
}

void print_results(struct results* results) {
  int64_t* const times = (int64_t*)results->times.bytes;
  const size_t runs = results->times.size / sizeof *times;
  sort(times, runs);
  const double least = (double)times[0] / 1e6, most = (double)times[runs - 1] / 1e6;
  const uint64_t middle_two = times[(runs - 1) / 2] + times[runs / 2];
  const double median = (double)middle_two / 2e6;

  struct buffer text = {0};
  if (options.json) {
    append(&text,
           "{\"status\": %d, \"samples\": %l, \"march\": %j, \"precision\": %j, \"harts\": %d, \"inferences\": %u, "
           "\"milliseconds\": %g, \"min_milliseconds\": %g, \"max_milliseconds\": %g, \"outputs\": [",
           results->status, results->samples, model.march, model.precision, MODEL_HARTS, (uint64_t)runs, median, least,
           most);
  }
  for (int index = 0; index < model.output_count; ++index)
    (options.json ? append_json : append_summary)(&text, index, &results->outputs[index]);
  if (options.json) {
    append(&text, "]}\n");
  } else {
    append(&text, "%g ms an inference", median);
    if (runs > 1) append(&text, " (median of %u; min %g, max %g)", (uint64_t)runs, least, most);
    append(&text, MODEL_HARTS > 1 ? ", %s on %s with %d threads\n" : ", %s on %s\n", model.precision, model.march,
           MODEL_HARTS);
  }
  print(&text);
}
