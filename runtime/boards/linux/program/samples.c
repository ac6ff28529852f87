/* From files into the arena, one sample at a time, and from the arena into joined outputs. */
#include "program.h"

static int same_extents(const struct shape* a, const struct shape* b, int first_axis) {
  int same = a->rank == b->rank;
  for (int axis = first_axis; same && axis < a->rank; ++axis) same = a->extents[axis] == b->extents[axis];
  return same;
}

/* Axes of length 1 do not change the order of the elements, so a file may have more or fewer of them. */
static int is_one_sample(const struct shape* data, int first_axis, const struct shape* sample) {
  for (int left = first_axis, right = 0;; ++left, ++right) {
    while (left < data->rank && data->extents[left] == 1) ++left;
    while (right < sample->rank && sample->extents[right] == 1) ++right;
    if (left == data->rank || right == sample->rank) return left == data->rank && right == sample->rank;
    if (data->extents[left] != sample->extents[right]) return 0;
  }
}

/* 0 if the data is no stack of such samples. */
static int64_t count_samples(const struct shape* data, const struct shape* sample) {
  if (is_one_sample(data, 0, sample)) return 1;
  if (data->rank == 0) return 0;
  if (is_one_sample(data, 1, sample)) return data->extents[0];
  const int stacked = same_extents(data, sample, 1) && sample->extents[0] > 0;
  return stacked && data->extents[0] % sample->extents[0] == 0 ? data->extents[0] / sample->extents[0] : 0;
}

__attribute__((noreturn)) static void refuse_shape(const struct shape* data, const struct tensor* input,
                                                   const char* path) {
  struct buffer wanted = {0};
  append_shape_of(&wanted, input);
  fail("%s has the shape %S, but input \"%s\" takes %s; give it that shape, or stack such samples along the first axis",
       path, data, input->label, wanted.bytes);
}

/* The last axes of the data are the input's. */
static void take_sizes(int64_t* sizes, const struct shape* data, const struct tensor* input, const char* path) {
  for (int axis = 0; axis < input->rank; ++axis) {
    const int index = input->axes[axis].dim;
    if (index == NONE) continue;
    const struct dim* const dim = &model.dims[index];
    const int own_axis = axis + data->rank - input->rank;
    const int64_t size = own_axis < 0 ? 1 : data->extents[own_axis];
    if (size < dim->low || size > dim->high) {
      fail("%s has the shape %S, so %s is %l, but this program was compiled for %l..%l; compile it with a wider --dim",
           path, data, dim->name, size, dim->low, dim->high);
    }
    if (sizes[index] != NONE && sizes[index] != size) {
      fail("%s has the shape %S, so %s is %l, but elsewhere it is %l; give it one size throughout", path, data,
           dim->name, size, sizes[index]);
    }
    sizes[index] = size;
  }
}

static void prepare_feed(struct samples* samples, struct feed* feed, const struct tensor* input, const char* path) {
  feed->sample.rank = input->rank;
  for (int axis = 0; axis < input->rank; ++axis) {
    const int dim = input->axes[axis].dim;
    feed->sample.extents[axis] =
        dim == NONE || samples->sizes[dim] == NONE ? input->axes[axis].bound : samples->sizes[dim];
  }
  if (!path && input->is_state) return;
  if (!path) {
    feed->array.type = input->type;
    feed->array.shape = feed->sample;
    extend(&feed->array.data, (uint64_t)element_count(&feed->sample) * input->type.bytes);
  }
  feed->count = count_samples(&feed->array.shape, &feed->sample);
  if (feed->count == 0) refuse_shape(&feed->array.shape, input, path);
  if (input->is_state && feed->count > 1)
    fail("%s holds %l samples, but \"%s\" is state and takes only its first value", path, feed->count, input->label);
  if (leaves_calibration(&feed->array, input)) {
    samples->saturated = 1;
    warn(
        "input \"%s\" has values far outside %s, the range that it was calibrated on, so the outputs may be wrong; "
        "scale the data as the calibration data was, or calibrate with data like this",
        input->label, input->calibrated_range);
  }
  if (!convert_for_arena(&feed->array, input, path)) return;
  samples->saturated = 1;
  warn(
      "input \"%s\" has values that Q16.16 cannot hold (NaN, or beyond +-32768), which were saturated; scale the data "
      "down, or compile with --precision f32",
      input->label);
}

void read_samples(struct samples* samples) {
  const int takes_zeros = !options.has_files && (options.time || options.repeat > 0);
  *samples = (struct samples){allocate(model.input_count * sizeof *samples->feeds), options.sizes, 1, 0};
  for (int index = 0; index < model.input_count; ++index) {
    const struct tensor* const input = &model.inputs[index];
    const char* const path = options.files[index];
    if (path) {
      read_npy(&samples->feeds[index].array, path);
      take_sizes(samples->sizes, &samples->feeds[index].array.shape, input, path);
    } else if (!input->is_state && !takes_zeros) {
      (options.has_files ? fail : fail_usage)("input \"%s\" has no data; give it with --input %s=FILE.npy",
                                              input->label, input->label);
    }
  }
  const char* several = NULL;
  for (int index = 0; index < model.input_count; ++index) {
    struct feed* const feed = &samples->feeds[index];
    prepare_feed(samples, feed, &model.inputs[index], options.files[index]);
    if (feed->count <= 1) continue;
    if (several && feed->count != samples->count) {
      fail("%s holds %l samples and %s holds %l; each file must hold the same number, or one", several, samples->count,
           options.files[index], feed->count);
    }
    several = options.files[index];
    samples->count = feed->count;
  }
}

/* A tensor that is smaller than its bounds lies in the arena as rows with gaps between them. */
struct rows {
  size_t count, length;
  int outer_axes;
};

static struct rows rows_of(const struct tensor* tensor, const struct shape* shape) {
  struct rows rows = {0, 1, shape->rank};
  for (int is_full = 1; is_full && rows.outer_axes > 0;) {
    const int axis = --rows.outer_axes;
    rows.length *= (size_t)shape->extents[axis];
    is_full = shape->extents[axis] == tensor->axes[axis].bound;
  }
  if (rows.length > 0) rows.count = (size_t)element_count(shape) / rows.length;
  return rows;
}

static size_t offset_of_row(const struct tensor* tensor, const struct shape* shape, int outer_axes, size_t row) {
  size_t offset = tensor->offset, stride = tensor->stored.bytes;
  for (int axis = shape->rank; axis-- > 0; stride *= (size_t)tensor->axes[axis].bound) {
    if (axis >= outer_axes) continue;
    offset += row % (size_t)shape->extents[axis] * stride;
    row /= (size_t)shape->extents[axis];
  }
  return offset;
}

void feed_sample(const struct samples* samples, int64_t sample, char* arena) {
  for (int index = 0; index < model.dim_count; ++index) {
    const struct dim* const dim = &model.dims[index];
    if (samples->sizes[index] != NONE && (sample == 0 || !dim->is_carried))
      dim->set(arena, (size_t)samples->sizes[index]);
  }
  for (int index = 0; index < model.input_count; ++index) {
    const struct tensor* const input = &model.inputs[index];
    const struct feed* const feed = &samples->feeds[index];
    if (feed->count == 0 || (input->is_state && sample > 0)) continue;
    const struct rows rows = rows_of(input, &feed->sample);
    const size_t row_bytes = rows.length * input->stored.bytes;
    const char* source = feed->array.data.bytes + (feed->count > 1 ? (size_t)sample * rows.count * row_bytes : 0);
    for (size_t row = 0; row < rows.count; ++row, source += row_bytes)
      copy_bytes(arena + offset_of_row(input, &feed->sample, rows.outer_axes, row), source, row_bytes);
  }
}

void join_output(struct array* joined, const struct tensor* output, int64_t sample, char* arena) {
  struct shape shape = {output->rank, {0}};
  for (int axis = 0; axis < output->rank; ++axis) {
    const struct axis* const facts = &output->axes[axis];
    shape.extents[axis] = facts->length_offset == NONE ? facts->bound : *(int32_t*)(arena + facts->length_offset);
  }
  if (sample == 0) {
    joined->type = output->type;
    joined->shape = shape;
  } else if (output->rank == 0) {
    joined->shape = (struct shape){1, {sample + 1}};
  } else if (same_extents(&joined->shape, &shape, 1)) {
    joined->shape.extents[0] += shape.extents[0];
  } else {
    fail("output \"%s\" has the shapes %S and %S, which cannot be joined; run one sample at a time", output->label,
         &joined->shape, &shape);
  }
  const struct rows rows = rows_of(output, &shape);
  for (size_t row = 0; row < rows.count; ++row) {
    convert_from_arena(extend(&joined->data, (uint64_t)rows.length * output->type.bytes),
                       arena + offset_of_row(output, &shape, rows.outer_axes, row), rows.length, output);
  }
}
